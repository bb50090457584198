//! Telling what kind of text a result is. Data formats must parse whole; the others are judged by a
//! sample of their lines. Whatever fits none is plain text.

use serde::de::IgnoredAny;

use super::{
    formats::{python, table::Table},
    pattern,
};

const SAMPLE_BYTES: usize = 6000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Json,
    JsonLines,
    Python,
    Table,
    Log,
    Markdown,
    Html,
    Snapshot,
    Diff,
    GitLog,
    Code,
    Files,
    Text,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::JsonLines => "jsonl",
            Self::Python => "python",
            Self::Table => "table",
            Self::Log => "log",
            Self::Markdown => "markdown",
            Self::Html => "html",
            Self::Snapshot => "snapshot",
            Self::Diff => "diff",
            Self::GitLog => "gitlog",
            Self::Code => "code",
            Self::Files => "files",
            Self::Text => "text",
        }
    }

    /// Source code and diffs are mostly read in order to be edited, which takes all of them.
    pub fn is_source(self) -> bool {
        matches!(self, Self::Code | Self::Diff)
    }

    pub fn of(text: &str) -> Self {
        let text = text.trim();
        if text.starts_with(['{', '[', '"', '('])
            && let Some(kind) = Self::of_data(text)
        {
            return kind;
        }
        let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        let sample = Sample::new(text);
        let count = |pattern: &regex::Regex| pattern.find_iter(start).count();
        let opens_with_heading = start.starts_with("# ") || start.starts_with("---\n") || start.starts_with("---\r");
        let is_fenced = sample.0.iter().any(|line| line.starts_with("```"));
        // Source that is mostly comments still opens as no prose does.
        let opens_as_code =
            ["/*", "//", "#!/", "#include", "#ifndef", "#pragma", "\"\"\""].iter().any(|mark| start.starts_with(mark));
        let least_code = if opens_as_code {
            0.08
        } else if opens_with_heading {
            0.55
        } else {
            0.35
        };
        if pattern!(r"(?i)\A(?:<\?xml[^>]*>\s*)?(?:<!doctype html|<html)").is_match(start) {
            Self::Html
        } else if sample.share(is_diff_line) > 0.5
            && pattern!(r"(?m)^(?:diff --git |@@ -[0-9,]+ \+[0-9])").is_match(text)
        {
            Self::Diff
        } else if count(commit_line()) >= 2
            || sample.share(|line| pattern!(r"^(?:[*|\\/] *)*[0-9a-f]{7,40} \S").is_match(line)) > 0.8
        {
            Self::GitLog
        } else if sample.share(|line| {
            pattern!(r#"^\s*(?:- .*\[ref=[[:word:]]+\]|- /url: |- text: |uid=[[:word:]]+ )"#).is_match(line)
        }) > 0.4
        {
            Self::Snapshot
        } else if Table::find(text).is_some() {
            Self::Table
        } else if sample.share(|line| log_line().is_match(line)) > 0.4 {
            Self::Log
        } else if sample.share(is_path) > 0.8 {
            Self::Files
        } else if !is_fenced
            && text.starts_with('<')
            && count(pattern!(r"(?i-u)</(?:div|p|a|li|td|span|h\d)>")) > 5
            && !text.starts_with("<script")
        {
            Self::Html
        } else if !opens_with_heading && sample.share(looks_like_code_but_is_not) > 0.5 {
            Self::Text
        } else if (!is_fenced || opens_as_code) && sample.share(is_code) > least_code {
            Self::Code
        } else if is_fenced || pattern!(r"(?m)^#{1,6} \S").find_iter(text).nth(1).is_some() {
            Self::Markdown
        } else {
            Self::Text
        }
    }

    fn of_data(text: &str) -> Option<Self> {
        let values = serde_json::Deserializer::from_str(text)
            .into_iter::<IgnoredAny>()
            .try_fold(0, |count, value| value.map(|_| count + 1));
        match values {
            Ok(1) => Some(Self::Json),
            Ok(_) if !text.starts_with('"') => Some(Self::JsonLines),
            _ => python::to_json(text).map(|_| Self::Python),
        }
    }
}

/// The lines with something on them, from the start, the middle and the end.
struct Sample<'a>(Vec<&'a str>);

impl<'a> Sample<'a> {
    fn new(text: &'a str) -> Self {
        let window = |from: usize| &text[text.floor_char_boundary(from)..text.floor_char_boundary(from + SAMPLE_BYTES)];
        let last = text.len().saturating_sub(SAMPLE_BYTES);
        let lines = [0, last / 2, last].into_iter().flat_map(|from| window(from).lines().skip(usize::from(from > 0)));
        Self(lines.filter(|line| !line.trim().is_empty()).collect())
    }

    fn share(&self, fits: impl Fn(&str) -> bool) -> f64 {
        self.0.iter().filter(|line| fits(line)).count() as f64 / self.0.len().max(1) as f64
    }
}

pub(super) fn commit_line() -> &'static regex::Regex {
    pattern!(r"(?m-u)^(?:\* )?[Cc]ommit:? '?[0-9a-f]{7,64}\b")
}

/// A line that starts with a time or a level.
pub(super) fn log_line() -> &'static regex::Regex {
    pattern!(
        r"^[ -~]{0,60}?(?-u:[0-9][0-9]:[0-9][0-9]:[0-9][0-9]|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|\blevel=[[:word:]]|^npm [[:word:]]+ |^\s*(?:Compiling|Downloading|test) [!-~]+ |^\[ *[0-9]+[./%])"
    )
}

/// A line that begins a function, a type or the like, in the common languages.
pub(super) fn definition_line() -> &'static regex::Regex {
    pattern!(
        r"(?-u)^\s{0,4}(?:(?:pub(?:\(\w+\))?|export|default|async|static|public|private|protected|abstract|final|unsafe) )*(?:fn|def|class|struct|enum|trait|impl|interface|func|function|type|module|namespace)[ <]|^(?:(?:export )?const )?[\w.]+ = (?:async )?(?:function\b|\([ -~]*\) =>)|^(?:\w+[ *]+)+\w+(?: ?\((?:$|void|const |struct |int |char )|\(\w+[ *]+\w+[,)])"
    )
}

fn is_diff_line(line: &str) -> bool {
    line.starts_with(['+', '-', ' ', '@']) || line.starts_with("diff ") || line.starts_with("index ")
}

fn is_path(line: &str) -> bool {
    let line = line.trim_start_matches(['│', '├', '└', '─', '|', '`', '-', ' ', '\u{a0}']).trim_end();
    let is_listed = line.starts_with("[FILE] ") || line.starts_with("[DIR] ");
    is_listed
        || (line.len() < 300
            && line.matches(' ').count() < 3
            && !line.ends_with([';', '{', ',', ')', '>', '.', '。'])
            && line.contains(['/', '.', '\\']))
}

/// A line of JSON that did not parse whole, or one of grep's matches.
fn looks_like_code_but_is_not(line: &str) -> bool {
    pattern!(r#"^[\s\[{]*"[^"]*" ?:|^[!-9;-~]*[./][!-9;-~]*:[0-9]+:"#).is_match(line)
}

fn is_code(line: &str) -> bool {
    const STARTS: [&str; 16] = [
        "//", "/*", "* @", "#include", "#define", "#[", "import ", "from ", "return", "self.", "let ", "const ", "if ",
        "for ", "end", "@",
    ];
    let bare = line.trim();
    bare.ends_with([';', '{', '}', '(', '['])
        || (line.starts_with([' ', '\t']) && (bare.ends_with([')', ',', ':', ']']) || bare.starts_with(['.', '#'])))
        || bare.contains(" = ")
        || STARTS.iter().any(|start| bare.starts_with(start) && !bare.ends_with('.'))
        || definition_line().is_match(line)
}
