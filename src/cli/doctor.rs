//! `slimguard doctor`.

use std::cell::RefCell;

use super::{
    ConfigReport, Failure, Outcome,
    output::{self, Mark},
};
use crate::{
    reports::{
        doctor::{self, Finding, Health},
        host_entries,
    },
    session::{Options, Proxy},
    state::StateFolder,
};

pub(super) async fn run(arguments: ConfigReport, state: StateFolder) -> Outcome {
    crate::log::keep_servers_quiet();
    let proxy = Proxy::start(arguments.config.load(&state)?, state, Options::default()).await;
    let (servers, findings) = (proxy.setup().upstreams.len() as u64, RefCell::new(Vec::new()));
    let bar = output::progress("Trying the servers {bar:30} {pos}/{len}");
    output::advance(&bar, 0, servers);
    let tell = |finding: Finding| {
        if !arguments.format.json {
            let _ = bar.suspend(|| show(&finding));
        }
        findings.borrow_mut().push(finding);
        output::advance(&bar, servers.min(findings.borrow().len() as u64), servers);
    };
    doctor::run(&proxy, &tell).await;
    proxy.shut_down().await;
    host_entries::check(&proxy.setup().config).into_iter().for_each(&tell);
    bar.finish_and_clear();
    let findings = findings.into_inner();
    if arguments.format.json {
        output::json(&findings)?;
    }
    match findings.iter().filter(|finding| finding.health == Health::Failed).count() {
        0 => Ok(()),
        failed => Err(Failure::Failed(format!("{failed} of {} checks failed", findings.len()))),
    }
}

fn show(finding: &Finding) -> Outcome {
    let mark = match finding.health {
        Health::Ok => Mark::Ok,
        Health::Warning => Mark::Warning,
        Health::Failed => Mark::Fail,
    };
    output::marked(mark, format_args!("{}: {}", finding.subject, finding.summary))?;
    finding.details.iter().chain(&finding.next_step).try_for_each(|line| output::say(format_args!("     {line}")))
}
