//! The user's own rules for single parameters.

use std::borrow::Cow;

use serde_json::Value;

use super::{Refusal, schema::broken_rules};
use crate::config::{Settings, Subject, guards::Restriction};

pub fn check(settings: &Settings, server: &str, tool: &str, arguments: &Value) -> Result<(), Refusal> {
    let rules = settings.tools.param_restrictions.iter().filter(|(rule, _)| rule.matches(&Subject::new(server, tool)));
    let mut broken = Vec::new();
    for (name, restriction) in rules.flat_map(|(_, parameters)| parameters) {
        // Some servers read keys in any letter case.
        let given = arguments
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null());
        let values = given.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let missing =
            (restriction.required && arguments[name].is_null()).then(|| ("required", "it is required".to_owned()));
        let problem = missing.or_else(|| values.into_iter().find_map(|value| problem(restriction, value)));
        broken.extend(problem.map(|(rule, problem)| {
            (format!("/{name}"), rule.to_owned(), format!("{problem} (tools.param_restrictions)"))
        }));
    }
    if broken.is_empty() { Ok(()) } else { Err(broken_rules(broken)) }
}

fn problem(restriction: &Restriction, value: &Value) -> Option<(&'static str, String)> {
    let text: Cow<str> = value.as_str().map_or_else(|| value.to_string().into(), Into::into);
    if let Some(most) = restriction.max_length.filter(|&most| text.chars().nth(most).is_some()) {
        return Some(("max_length", format!("it is longer than {most} characters")));
    }
    let pattern = &restriction.pattern.as_ref()?.0;
    match pattern.is_match(&*text) {
        Ok(true) => None,
        Ok(false) => Some(("pattern", format!("it does not match {}", pattern.as_str()))),
        Err(_) => Some(("pattern", format!("matching it with {} took too long", pattern.as_str()))),
    }
}
