//! What all sessions of one process share: the servers, their catalog, the store and the telemetry.

use std::{
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use arc_swap::{ArcSwap, ArcSwapOption};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::caller::ParkedCalls;
use crate::{
    catalog::{Catalog, Finder, Library, Listing, pins},
    config::Config,
    guard::access,
    log,
    state::StateFolder,
    store::Store,
    supervisor::Supervisor,
    telemetry::Telemetry,
    upstream::{Audience, Outage, Status, Surroundings, Upstream},
    work,
};

/// How long after launch a request that needs every catalog waits for those that are missing.
const CATALOG_WAIT: Duration = Duration::from_secs(5);
/// How often a proxy that runs for days looks for catalogs to refresh.
const STALE_CHECK: Duration = Duration::from_secs(6 * 3600);
/// How long an exit waits for the audit log. Only a stuck disk or lock takes this long.
const FLUSH_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// Every tool under its own name, and read_result.
    Native,
    /// Three tools: find_tool, call_tool and read_result.
    #[default]
    Compact,
    /// Compact, with results shortened from 600 tokens.
    Extreme,
}

/// What the command line chooses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    pub host: Option<crate::hosts::Host>,
}

/// A config and the servers that it names, in the same order.
pub struct Setup {
    pub config: Arc<Config>,
    pub upstreams: Vec<Arc<Upstream>>,
}

/// A setup and its catalog at one moment. A call works from one view throughout.
pub struct View {
    pub config: Arc<Config>,
    pub upstreams: Vec<Arc<Upstream>>,
    pub catalog: Arc<Catalog>,
    /// By server. The catalog's own may have older resources and prompts.
    pub(super) listings: Vec<Option<Arc<Listing>>>,
    library: OnceLock<Library>,
    /// Of the lists that hosts are shown, worked out once for all sessions.
    pub(super) fingerprints: [OnceLock<u64>; 3],
    generation: u64,
}

pub struct Proxy {
    pub options: Options,
    pub store: Store,
    pub finder: Arc<Finder>,
    pub telemetry: Arc<Telemetry>,
    pub surroundings: Arc<Surroundings>,
    pub(super) supervisor: Supervisor,
    pub(super) parked: ParkedCalls,
    pub(super) documents: Arc<super::documents::Documents>,
    /// The task of each request, which `stopping` cuts short.
    pub(super) requests: TaskTracker,
    pub(super) stopping: CancellationToken,
    pub(super) resolver: super::resolver::SystemResolver,
    setup: ArcSwap<Setup>,
    view: ArcSwapOption<View>,
    building: tokio::sync::Mutex<()>,
    pub(super) upstream_supervisor: Supervisor,
    pub(super) has_launched: CancellationToken,
    /// Until when a missing catalog is waited for.
    catalogs_due: parking_lot::Mutex<Instant>,
}

impl Proxy {
    /// Starts the actors, and no server.
    pub async fn start(config: Config, state: StateFolder, options: Options) -> Arc<Self> {
        let supervisor = Supervisor::root().await;
        let telemetry = Telemetry::start(state.clone());
        telemetry.configure(&config.audit);
        let surroundings = Arc::new(Surroundings::new(state.clone(), telemetry.clone()));
        let (upstream_supervisor, mut upstreams) = (supervisor.branch().await, Vec::new());
        for server in &config.servers {
            let limit = config.limits.max_output_bytes.bytes();
            upstreams.push(Upstream::new(server.clone(), limit, surroundings.clone(), &upstream_supervisor).await);
        }
        Arc::new(Self {
            options,
            finder: Finder::new(&config, state.clone()),
            store: Store::start(&supervisor, state).await,
            telemetry,
            surroundings,
            supervisor,
            parked: ParkedCalls::default(),
            resolver: Default::default(),
            documents: Arc::default(),
            requests: TaskTracker::new(),
            stopping: CancellationToken::new(),
            setup: ArcSwap::from_pointee(Setup { config: Arc::new(config), upstreams }),
            view: ArcSwapOption::empty(),
            building: tokio::sync::Mutex::default(),
            upstream_supervisor,
            has_launched: CancellationToken::new(),
            catalogs_due: Instant::now().into(),
        })
    }

    pub(super) fn finding(&self, guard: &'static str) {
        self.telemetry.note(crate::telemetry::Event::Finding { guard });
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.setup.load_full()
    }

    /// Starts the servers that are eager or have no fresh catalog. This waits for the host's first
    /// real request, since servers are told what that host can do, and hosts probe with processes
    /// that they throw away. It returns false if that has already happened.
    pub fn launch(self: &Arc<Self>, audience: impl FnOnce() -> Audience) -> bool {
        if self.has_launched.is_cancelled() {
            return false;
        }
        self.has_launched.cancel();
        self.surroundings.audience.get_or_init(audience);
        self.start_wanted(self.setup().upstreams.clone());
        let proxy = self.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(STALE_CHECK).await;
                proxy
                    .view()
                    .await
                    .upstreams
                    .iter()
                    .filter(|upstream| upstream.is_stale())
                    .for_each(|upstream| upstream.start());
            }
        });
        true
    }

    pub(super) fn start_wanted(self: &Arc<Self>, upstreams: Vec<Arc<Upstream>>) {
        *self.catalogs_due.lock() = Instant::now() + CATALOG_WAIT;
        let proxy = self.clone();
        tokio::spawn(async move {
            // This reads the cached catalogs, off this thread.
            proxy.view().await;
            upstreams.iter().filter(|upstream| upstream.is_wanted_at_launch()).for_each(|upstream| upstream.start());
        });
    }

    pub(super) fn replace_setup(&self, setup: Setup) {
        self.setup.store(Arc::new(setup));
        self.surroundings.listing_changed();
    }

    /// Starts every server, side by side, and waits for each to be ready or to fail. It gives the live view and the failures.
    pub async fn survey(self: &Arc<Self>) -> (Arc<View>, Vec<(String, Arc<Outage>)>) {
        self.launch(Audience::default);
        let view = self.view().await;
        let outage = async |upstream: &Arc<Upstream>| Some((upstream.name().to_owned(), upstream.link().await.err()?));
        let outages = futures_util::future::join_all(view.upstreams.iter().map(outage)).await;
        (self.view().await, outages.into_iter().flatten().collect())
    }

    /// Tells the person of each withheld tool, and of each rule that matches no tool.
    pub async fn report_oddities(&self) {
        let view = self.settled().await;
        for (tool, cause) in view.catalog.withheld() {
            self.finding("pinning");
            log::warn(format_args!("{} is withheld: {cause}", tool.tool_ref));
        }
        // With a catalog missing, a rule that matches nothing may be meant for that server.
        if view.catalog.listings.iter().all(Option::is_some) {
            work::blocking(move || view.idle_rules().into_iter().for_each(log::warn)).await;
        }
    }

    /// The current view. It is built anew, off this thread, only after a listing has changed.
    pub async fn view(&self) -> Arc<View> {
        let generation = || self.surroundings.listings_changed.load(Relaxed);
        let current = || self.view.load_full().filter(|view| view.generation == generation());
        if let Some(view) = current() {
            return view;
        }
        let _turn = self.building.lock().await;
        if let Some(view) = current() {
            return view;
        }
        let (setup, generation, state) = (self.setup(), generation(), self.surroundings.state.clone());
        let before = self.view.load_full().filter(|view| Arc::ptr_eq(&view.config, &setup.config));
        let view = work::blocking(move || {
            let listings: Vec<_> = setup.upstreams.iter().map(|upstream| upstream.listing()).collect();
            let review =
                |at: usize, listing: &Listing| pins::review(&state, &setup.config, &setup.config.servers[at], listing);
            // A catalog has compiled schemas and a search index, which a change of resources must not cost.
            let kept = before.map(|view| view.catalog.clone()).filter(|catalog| catalog.stands_for(&listings));
            let catalog = kept.unwrap_or_else(|| Arc::new(Catalog::reviewed(&setup.config, listings.clone(), review)));
            Arc::new(View {
                config: setup.config.clone(),
                upstreams: setup.upstreams.clone(),
                catalog,
                listings,
                library: OnceLock::new(),
                fingerprints: Default::default(),
                generation,
            })
        })
        .await;
        self.view.store(Some(view.clone()));
        view
    }

    /// The view once every server has a catalog or is down, or once the wait for that is over.
    pub async fn settled(&self) -> Arc<View> {
        let deadline = *self.catalogs_due.lock();
        self.view_when(deadline, View::is_complete).await
    }

    pub async fn view_when(&self, deadline: Instant, ready: impl Fn(&View) -> bool) -> Arc<View> {
        let mut changes = self.surroundings.changes.subscribe();
        loop {
            let view = self.view().await;
            if ready(&view) || tokio::time::timeout_at(deadline, changes.changed()).await.is_err() {
                return view;
            }
        }
    }

    /// Ends every request, stops every server, and writes out what is still in memory.
    pub async fn shut_down(&self) {
        self.stopping.cancel();
        self.requests.close();
        self.requests.wait().await;
        self.setup().upstreams.iter().for_each(|upstream| upstream.retire());
        let telemetry = self.telemetry.clone();
        if tokio::time::timeout(FLUSH_WAIT, work::blocking(move || telemetry.flush())).await.is_err() {
            log::warn("the audit log is stuck, so its last lines are not written");
        }
    }
}

impl View {
    pub fn library(&self) -> &Library {
        self.library.get_or_init(|| Library::new(&self.config, &self.listings))
    }

    /// Whether no server's catalog is still to come.
    pub fn is_complete(&self) -> bool {
        let mut servers = self.upstreams.iter().zip(&self.catalog.listings);
        servers.all(|(upstream, listing)| listing.is_some() || matches!(upstream.status(), Status::Down(_)))
    }

    pub fn idle_rules(&self) -> Vec<String> {
        let idle = access::idle_rules(&self.config, &self.catalog.subjects());
        idle.iter().map(|(key, rule)| format!("the rule `{rule}` in {key} matches no tool")).collect()
    }
}
