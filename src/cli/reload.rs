//! `slimguard reload`.

use super::{
    Failure, Outcome,
    output::{self, Format, Mark},
};
use crate::{session::reload, state::StateFolder};

pub async fn run(format: Format, state: StateFolder) -> Outcome {
    let reports = reload::ask_all(&state).await;
    if format.json {
        output::json(&reports)?;
    } else if reports.is_empty() {
        output::say("No proxy is running with this state folder.")?;
    } else {
        for report in &reports {
            output::marked(
                if report.refused.is_some() { Mark::Fail } else { Mark::Ok },
                format_args!("proxy {}: {report}", report.pid),
            )?;
        }
    }
    match reports.iter().filter(|report| report.refused.is_some()).count() {
        0 => Ok(()),
        refused => Err(Failure::Failed(format!("{refused} of {} did not reload", reports.len()))),
    }
}
