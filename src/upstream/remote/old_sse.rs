//! The HTTP+SSE transport of revision 2024-11-05: one stream carries all that the server says, and its first event
//! names the address that takes our messages.

use std::{sync::Arc, time::Duration};

use super::{
    Conversation,
    endpoint::Trouble,
    events::{Bookmark, Event},
};
use crate::upstream::{Failure, Outage};

const ENDPOINT_WAIT: Duration = Duration::from_secs(10);

impl Conversation {
    pub(super) async fn open_old_stream(self: &Arc<Self>) -> Result<(), Trouble> {
        let unreadable = |cause: &str| Trouble::Failed(Failure::Unreadable(cause.into()));
        let mut events = self.open_stream(Bookmark::default()).await?;
        let Ok(Some(Event::Endpoint(address))) = tokio::time::timeout(ENDPOINT_WAIT, events.next()).await else {
            return Err(unreadable("its HTTP 200 stream does not begin with an endpoint"));
        };
        let url = &self.endpoint.remote.url;
        // Our credentials go wherever this points.
        let address = url.join(address.trim()).ok().filter(|address| address.origin() == url.origin());
        let _ = self.old_endpoint.set(address.ok_or_else(|| unreadable("its endpoint is at another origin"))?);
        let this = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = this.link.closed() => {}
                () = async { while this.pass_on(&mut events, None).await {} } => {
                    this.end(Outage::new("its event stream ended"));
                }
            }
        });
        Ok(())
    }
}
