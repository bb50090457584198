//! Outlines of data: its shape, the fields of its records, and a sample.

use indexmap::IndexMap;

use super::{Draft, some_words};
use crate::results::{
    Kind, clip,
    columns::{Column, is_number},
    counted,
    formats::{
        range_in,
        table::Table,
        tree::{self, Child},
    },
};

/// How far the outline follows the bulk of the data inward.
const DEEPEST: usize = 8;
/// How many records are read to describe their fields.
const RECORDS_READ: usize = 5000;
const LARGE_RECORD_BYTES: usize = 8000;
const MOST_FIELDS: usize = 300;
/// A record that is an array no longer than this is a row, whose places are its fields.
const LONGEST_TUPLE: usize = 40;
const SAMPLE_CHARACTERS: usize = 260;

pub fn json(what: &str, text: &str) -> Draft {
    let mut draft = Draft::new(format!("{what}: {}", shape(text)));
    describe(&mut draft, text, String::new(), 0);
    draft
}

pub fn json_lines(text: &str) -> Draft {
    let mut draft = Draft::new(format!("JSON Lines: {} values", tree::sequence(text).count()));
    records(&mut draft, tree::sequence(text), ".");
    draft
}

/// JSON that is most of a text, with a sentence or a code fence around it.
pub fn amid_text(text: &str) -> Option<Draft> {
    const LONGEST_PREFACE: usize = 1000;
    let starts = text[..text.floor_char_boundary(LONGEST_PREFACE)].find(['{', '['])?;
    let (value, after) = tree::split_value(&text[starts..])?;
    let ends_its_line = after.lines().next().is_none_or(|rest| rest.trim().is_empty());
    if value.len() * 10 < text.len() * 9 || !ends_its_line || Kind::of(value) != Kind::Json {
        return None;
    }
    let line_of = |at: usize| text[..at].matches('\n').count();
    let (first, last) = (line_of(starts), line_of(range_in(text, value).end) + 1);
    let column = text[..starts].rsplit('\n').next().unwrap_or_default().chars().count();
    let skip = if column > 0 { format!(" | .[{column}:]") } else { String::new() };
    let (mut draft, path) =
        (Draft::new(format!("JSON: {}", shape(value))), format!(".[{first}:{last}] | add{skip} | fromjson | "));
    draft.list("Before it:", text[..starts].lines().filter(|line| line.contains(' ')).map(|line| clip(line, 160)));
    describe(&mut draft, value, path, 0);
    Some(draft)
}

fn shape(value: &str) -> String {
    match value.as_bytes().first() {
        Some(b'{') => format!("an object of {}", counted(tree::children(value).count(), "key")),
        Some(b'[') => format!("an array of {}", tree::children(value).count()),
        _ if value.len() > 80 => format!("a string of {} bytes, {}", value.len(), clip(value, 60)),
        _ => value.to_owned(),
    }
}

/// Describes `value`, which the jq path `path` leads to, and goes on to the part of it that holds the most.
fn describe(draft: &mut Draft, value: &str, path: String, depth: usize) {
    let here = if path.is_empty() || path.ends_with("| ") { format!("{path}.") } else { path.clone() };
    let count = tree::children(value).count();
    let largest = tree::children(value).enumerate().max_by_key(|(_, child)| child.value.len());
    let is_map_of_records = count > 20 && tree::children(value).all(|child| child.value.starts_with('{'));
    match (value.as_bytes().first(), largest) {
        (Some(b'"'), _) => {
            let inner = tree::scalar(value);
            if depth < DEEPEST && inner.trim_start().starts_with(['{', '[']) && Kind::of(&inner) == Kind::Json {
                let path = if path.is_empty() { "fromjson | ".to_owned() } else { format!("{here} | fromjson | ") };
                draft.list(format!("{here} is JSON inside a string:"), [shape(inner.trim())]);
                return describe(draft, inner.trim(), path, depth + 1);
            }
            draft.list(
                format!("{here} begins:"),
                inner.lines().filter(|line| !line.trim().is_empty()).map(|line| clip(line, 160)),
            );
            draft.query = some_words(&inner);
            draft.filters.push(format!("{here} | .[:4000]"));
        }
        (Some(b'['), Some((_, only))) if count == 1 && depth < DEEPEST && only.value.len() > 2000 => {
            describe(draft, only.value, format!("{here}[0]"), depth + 1)
        }
        (Some(b'['), _) => records(draft, tree::children(value), &here),
        (Some(b'{'), Some((_, largest))) => {
            let member = |child: Child| {
                let key = clip(&tree::scalar(child.key.unwrap_or_default()), 40);
                format!("{}: {}", if key.is_empty() { "\"\"" } else { &key }, shape(child.value))
            };
            let members = tree::children(value).map(member);
            draft.list(format!("Keys of {here}:"), members.take(if is_map_of_records { 3 } else { 100 }));
            let key = tree::scalar(largest.key.unwrap_or_default());
            if is_map_of_records {
                records(draft, tree::children(value), &here);
            } else if depth < DEEPEST && largest.value.len() * 4 > value.len() && key.len() < 100 {
                describe(draft, largest.value, path + &tree::step(&key), depth + 1);
            }
            draft.query = draft.query.take().or_else(|| some_words(&key));
            draft.filters.push(format!("{here} | map_values(type)"));
        }
        _ => {}
    }
}

/// `path` leads to the array or object whose values are the records.
fn records<'a>(draft: &mut Draft, records: impl Iterator<Item = Child<'a>>, path: &str) {
    let (mut fields, mut records, mut first) = (IndexMap::<String, Column>::new(), records, None);
    for record in records.by_ref().take(RECORDS_READ) {
        first.get_or_insert(record.value);
        add_fields(&mut fields, record.value, "", 0);
    }
    let scope = if records.next().is_some() { format!(", in the first {RECORDS_READ}") } else { String::new() };
    // Links and constants say the least about a record, so they come last.
    let is_link = |column: &Column| column.example().is_some_and(|value| value.starts_with("http"));
    let is_naming = |path: &str| tree::NAMING_KEYS.iter().any(|key| path.rsplit('.').next() == Some(key));
    fields.sort_by_cached_key(|path, column| {
        (is_link(column) || column.is_constant(), path.matches('.').count() - usize::from(is_naming(path)))
    });
    draft.list(
        format!("Fields of {path}[]{scope}:"),
        fields.iter().map(|(path, column)| format!("{}: {column}", if path.is_empty() { "." } else { path })),
    );
    draft.list("The first begins:", first.map(|record| clip(&compact(record), SAMPLE_CHARACTERS)));
    // Two whole records would be a big result again.
    suggest(
        draft,
        path,
        &fields,
        first.is_some_and(|record| tree::is_container(record) && record.len() > LARGE_RECORD_BYTES),
    );
}

fn add_fields(fields: &mut IndexMap<String, Column>, value: &str, path: &str, depth: usize) {
    if value.starts_with('{') && depth < 2 {
        for child in tree::children(value).filter(|child| child.key.is_some_and(|key| key.len() < 100)) {
            add_fields(
                fields,
                child.value,
                &(path.to_owned() + &tree::step(&tree::scalar(child.key.unwrap_or_default()))),
                depth + 1,
            );
        }
    } else if value.starts_with('[') && depth == 0 && tree::children(value).nth(LONGEST_TUPLE).is_none() {
        for (nth, child) in tree::children(value).enumerate() {
            add_fields(fields, child.value, &format!(".[{nth}]"), 2);
        }
    } else if value != "null" && (fields.len() < MOST_FIELDS || fields.contains_key(path)) {
        let column = fields.entry(path.to_owned()).or_default();
        if tree::is_container(value) {
            column.add_container(value)
        } else {
            column.add(&tree::scalar(value), is_number(value))
        }
    }
}

/// The start of a record, without its indentation or its links.
fn compact(record: &str) -> String {
    let flat =
        |json: &str| json[..json.floor_char_boundary(SAMPLE_CHARACTERS * 4)].lines().map(str::trim).collect::<String>();
    if !record.starts_with('{') {
        return flat(record);
    }
    let members = tree::children(record).take(40).map(|child| match child.value.starts_with("\"http") {
        true => "…".to_owned(),
        false => clip(&flat(child.whole), SAMPLE_CHARACTERS / 3),
    });
    let mut members: Vec<String> = members.collect();
    members.dedup();
    format!("{{{}}}", members.join(", "))
}

/// Calls that count the records under `path`, or look at some.
fn suggest(draft: &mut Draft, path: &str, fields: &IndexMap<String, Column>, are_large: bool) {
    let grouping = fields
        .iter()
        .rev()
        .filter_map(|(field, column)| Some((column.grouping()?, field)))
        .max_by_key(|&(worth, _)| worth);
    draft.filters.extend(grouping.map(|(_, field)| {
        let value = if field.is_empty() { String::new() } else { format!(" | ({field})?") };
        format!("[{path}[]{value}] | group_by(.) | map([.[0], length])")
    }));
    draft.filters.push(if are_large {
        format!("first({path}[]) | map_values(type)")
    } else {
        format!("limit(2; {path}[])")
    });
    draft.query =
        fields.values().filter(|column| !column.is_constant()).find_map(|column| some_words(column.example()?));
}

pub fn table(text: &str) -> Draft {
    let Some(table) = Table::find(text) else { return Draft::new("A table") };
    let (columns, count) = Column::of_table(&table);
    let mut draft = Draft::new(format!("A table of {} and {} columns", counted(count, "row"), columns.len()));
    draft.list("Columns:", table.names.iter().zip(&columns).map(|(name, column)| format!("{name}: {column}")));
    let title = text[..table.header.start].lines().filter(|line| line.contains(char::is_alphanumeric));
    draft.list("Above the header:", title.take(2).map(|line| clip(line, 120)));
    let mut rows = text[table.header.end..].lines().filter(|line| line.contains(char::is_alphanumeric));
    draft.list("The first row:", rows.next().map(|line| clip(line, 160)));
    suggest(&mut draft, ".", &table.names.iter().map(|name| tree::step(name)).zip(columns).collect(), false);
    draft
}
