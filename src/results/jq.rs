//! Running a jq filter over a result. A filter can run for ever or fill memory, so this is called only
//! in a process of its own, which can be stopped.

use std::{borrow::Cow, io::Write};

use jaq_core::{
    Compiler, Ctx, Vars,
    data::JustLut,
    load::{self, Arena, File, Loader},
};
use jaq_json::{Val, read};

use super::{
    Document, Kind, clip,
    columns::{Column, is_number},
    formats::{python, table::Table},
};

/// What jq has and jaq leaves out, where models are apt to write it.
const PRELUDE: &str = include_str!("prelude.jq");
const LONGEST_ERROR: usize = 300;

/// What a filter gets from this document, in words.
pub fn describe_input(document: &Document) -> &'static str {
    match document.filtered().kind {
        Kind::Json | Kind::Python => "the result's JSON",
        Kind::JsonLines => "an array of the result's JSON values",
        Kind::Table => "an array of rows, each an object",
        _ => "an array of the text's lines",
    }
}

pub fn input(document: &Document) -> Result<Val, String> {
    let part = document.filtered();
    let text = document.text_of(part);
    let json: Cow<str> = match (part.kind, Table::find(text).filter(|_| part.kind == Kind::Table)) {
        (Kind::Json, _) => text.into(),
        (Kind::Python, _) => python::to_json(text).unwrap_or_default().into(),
        (Kind::JsonLines, _) => {
            return read::parse_many(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| error.to_string());
        }
        (_, Some(table)) => return Ok(rows(&table)),
        _ => return Ok(text.lines().map(|line| Val::from(line.to_owned())).collect()),
    };
    read::parse_single(json.as_bytes()).map_err(|error| format!("The result's JSON cannot be read: {error}."))
}

/// A column becomes numbers only if all of it is numbers or missing, so a filter never meets a mix.
fn rows(table: &Table) -> Val {
    let (columns, count) = Column::of_table(table);
    let names: Vec<Val> = table.names.iter().cloned().map(Val::from).collect();
    let mut rows = Vec::with_capacity(count);
    table.rows(|_, cells| {
        let member = |at: usize| {
            let value = match cells.get(at) {
                Some(cell) if columns.get(at).is_some_and(Column::is_numeric) => {
                    if is_number(cell) {
                        read::parse_single(cell.as_bytes()).unwrap_or_default()
                    } else {
                        Val::Null
                    }
                }
                Some(&cell) => Val::from(cell.to_owned()),
                None => Val::Null,
            };
            (names.get(at).cloned().unwrap_or_else(|| table.name(at).into()), value)
        };
        rows.push(Val::obj((0..names.len().max(cells.len())).map(member).collect()));
    });
    rows.into_iter().collect()
}

/// Writes the filter's outputs, one a line and strings raw. An error says what went wrong.
pub fn run(filter: &str, input: Val, output: &mut impl Write) -> Result<(), String> {
    let prelude = load::parse(PRELUDE, |parser| parser.defs()).expect("the prelude is valid");
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(prelude);
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: filter, path: () });
    let modules = modules.map_err(|errors| errors.iter().map(|(_, error)| unparsable(error)).collect::<String>())?;
    let compiled = Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let undefined = errors
            .iter()
            .flat_map(|(_, errors)| errors)
            .map(|(name, what)| format!("The {} `{name}` does not exist here.", what.as_str()));
        undefined.take(3).collect::<Vec<_>>().join(" ")
    })?;
    for value in compiled.id.run((Ctx::<JustLut<Val>>::new(&compiled.lut, Vars::new([])), input)) {
        let written = match value.map_err(|stop| stop.get_err()) {
            Ok(Val::TStr(text)) => output.write_all(&text).and_then(|()| writeln!(output)),
            Ok(value) => writeln!(output, "{value}"),
            Err(Ok(error)) => return Err(format!("The filter failed: {}.", abridged(&error.to_string()))),
            Err(Err(_halted)) => break,
        };
        written.map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// jaq's errors quote whole values, and say what is wrong after them.
fn abridged(message: &str) -> String {
    let tail = message.ceil_char_boundary(message.len().saturating_sub(LONGEST_ERROR / 3));
    if message.len() > LONGEST_ERROR {
        format!("{} {}", clip(message, LONGEST_ERROR / 2), &message[tail..])
    } else {
        message.to_owned()
    }
}

fn unparsable(error: &load::Error<&str>) -> String {
    let first = match error {
        load::Error::Io(_) => return "A filter cannot read files.".into(),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
    };
    let (expected, found) = first.unwrap_or_default();
    let place = if found.is_empty() { "its end".to_owned() } else { format!("`{}`", clip(found, 20)) };
    format!("The filter does not parse: expected {expected} at {place}.")
}
