//! Which values are secret, and masking them in whatever slimguard itself writes.

use std::borrow::Cow;

use heck::ToShoutySnakeCase;
use parking_lot::RwLock;

pub const MASK: &str = "***";
/// Masking anything shorter would garble ordinary words and numbers.
const SHORTEST: usize = 6;

/// The passwords of tutorials and default installs. They hide nothing, and are also the names of servers and tools.
const PLACEHOLDERS: [&str; 9] =
    ["postgres", "password", "secret", "changeme", "example", "default", "mongodb", "elastic", "clickhouse"];

/// Longest first, so that a secret which holds another is masked whole.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Whether a variable, header or flag of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 10] = [
        "TOKEN",
        "SECRET",
        "SECRETS",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "CREDENTIALS",
        "APIKEY",
        "AUTHORIZATION",
    ];
    const WORDS: [&str; 9] = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "COOKIE", "DSN", "JWT", "BEARER"];
    let name = name.to_shouty_snake_case();
    // The agent's socket is a path, and without it no server can use git over SSH.
    name != "SSH_AUTH_SOCK"
        && (name.ends_with("_PWD")
            || name.split('_').any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|end| word.ends_with(end))))
}

/// The password in a value such as `postgres://user:password@host/db`.
pub fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.is_empty())
}

/// Whether a variable is secret, by its name or because its value holds a password.
pub fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || url_password(value).is_some()
}

/// Masks `value` from now on.
pub fn remember(value: &str) {
    let mut known = KNOWN.write();
    // Output is masked a line at a time, and servers repeat a token without its `Bearer`.
    let parts = value.lines().map(str::trim).flat_map(|line| [line, line.strip_prefix("Bearer ").unwrap_or(line)]);
    for form in parts.filter(|part| part.len() >= SHORTEST && !PLACEHOLDERS.contains(part)).flat_map(forms) {
        if !known.contains(&form) {
            let place = known.partition_point(|other| other.len() >= form.len());
            known.insert(place, form);
        }
    }
}

/// A secret as it is, and as it reads inside a JSON string and inside a shell's quotes.
fn forms(secret: &str) -> [String; 3] {
    let json = serde_json::Value::from(secret).to_string();
    [secret.to_owned(), json[1..json.len() - 1].to_owned(), secret.replace('\'', r"'\''")]
}

/// Masks from now on whatever is secret in this variable.
pub fn remember_variable(name: &str, value: &str) {
    if is_secret_name(name) {
        remember(value);
    }
    if let Some(password) = url_password(value) {
        remember(password);
    }
}

/// `text` without any known secret.
pub fn mask(text: &str) -> Cow<'_, str> {
    KNOWN.read().iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret.as_str()) { text.replace(secret.as_str(), MASK).into() } else { text }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_whole_words() {
        for name in ["GITHUB_TOKEN", "PGPASSWORD", "x-api-key", "apiKey", "GH_PAT", "MYSQL_PWD", "Authorization"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["PATH", "PWD", "KEYBOARD", "MONKEY", "GIT_AUTHOR_NAME", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM"]
        {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_secret_is_masked_in_its_quoted_forms() {
        let secret = r#"it's a "pass\word""#;
        remember(secret);
        assert_eq!(mask(&shell_words::quote(secret)), "'***'");
        assert_eq!(mask(&serde_json::json!([secret]).to_string()), r#"["***"]"#);
    }

    #[test]
    fn a_password_inside_a_url_is_masked() {
        remember_variable("DATABASE_URL", "postgres://app:hunter2-long@db/main");
        assert_eq!(mask("login with hunter2-long failed"), "login with *** failed");
    }
}
