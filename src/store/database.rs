//! The tables of the store's file, and the transactions on them. `docs/results.md` gives the format.
//!
//! The promise: once `put` returns, the result survives the death of any process, as long as the
//! disk honours fsync.

use std::ops::Range;

use redb::{
    CompactionMode, ConcurrencyMode, ReadTransaction, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition,
    TableError, WriteTransaction,
};

use super::{Body, Error, Record, Retention, chunks, now_ms};

const FORMAT: u64 = 1;
const CACHE_BYTES: usize = 8 * 1024 * 1024;

/// `format`, and `footprint`: the sum of the values in `EXPIRY`.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// A [`Record`] as JSON. It has a table of its own so that listing reads no bodies.
const RECORDS: TableDefinition<&str, &[u8]> = TableDefinition::new("records");
/// Each result's footprint, in the order in which results are removed.
const EXPIRY: TableDefinition<(u64, &str), u64> = TableDefinition::new("expiry");
const LAYOUTS: TableDefinition<&str, (Vec<chunks::Stretch>, &[u8])> = TableDefinition::new("layouts");
const CHUNKS: TableDefinition<(&str, u32), &[u8]> = TableDefinition::new("chunks");

pub struct Database(Handle);

enum Handle {
    Writable(redb::Database),
    ReadOnly(redb::ReadOnlyDatabase),
}

/// One result, as it was when it was looked up. Removing it meanwhile does not disturb a reader.
pub struct Entry {
    pub record: Record,
    pub map: Vec<u8>,
    stretches: Vec<chunks::Stretch>,
    transaction: ReadTransaction,
}

/// How many results were removed.
pub type Swept = usize;

impl Database {
    /// This waits while another process writes, and repairs the file after a crash.
    pub fn open(backend: impl StorageBackend) -> Result<Self, Error> {
        let database = Self(Handle::Writable(builder().create_with_backend(backend)?));
        if !database.has_format()? {
            let transaction = database.begin_write()?;
            transaction.open_table(META)?.insert("format", FORMAT)?;
            drop(transaction.open_table(RECORDS)?);
            transaction.commit()?;
        }
        Ok(database)
    }

    /// This waits for nobody and changes nothing, but fails on a file that needs repair.
    pub fn open_read_only(path: &std::path::Path) -> Result<Self, Error> {
        let database = Self(Handle::ReadOnly(builder().open_read_only(path)?));
        if database.has_format()? { Ok(database) } else { Err(Error::Busy) }
    }

    /// False for a new file.
    fn has_format(&self) -> Result<bool, Error> {
        let format = match self.begin_read()?.open_table(META) {
            Err(TableError::TableDoesNotExist(_)) => None,
            table => table?.get("format")?.map(|format| format.value()),
        };
        format.filter(|&format| format != FORMAT).map_or(Ok(format.is_some()), |newer| Err(Error::NewerFormat(newer)))
    }

    fn begin_read(&self) -> Result<ReadTransaction, Error> {
        Ok(match &self.0 {
            Handle::Writable(database) => database.begin_read()?,
            Handle::ReadOnly(database) => database.begin_read()?,
        })
    }

    fn begin_write(&self) -> Result<WriteTransaction, Error> {
        let Handle::Writable(database) = &self.0 else {
            return Err(Error::Unavailable("it is open for reading only".into()));
        };
        Ok(database.begin_write()?)
    }

    /// Stores results in one durable commit, and makes room for them as `retention` asks.
    pub fn put(&self, results: &[(&Record, &Body)], retention: Retention) -> Result<(), Error> {
        let transaction = self.begin_write()?;
        let added = results.iter().map(|(_, body)| body.footprint()).sum();
        sweep(&transaction, retention.max_bytes.saturating_sub(added))?;
        for (record, body) in results {
            let name = record.result_ref.as_str();
            let description = serde_json::to_vec(record).map_err(std::io::Error::from)?;
            transaction.open_table(RECORDS)?.insert(name, &*description)?;
            transaction.open_table(EXPIRY)?.insert((record.expires_ms, name), body.footprint())?;
            transaction.open_table(LAYOUTS)?.insert(name, (body.stretches.clone(), &*body.map))?;
            let mut table = transaction.open_table(CHUNKS)?;
            for (number, chunk) in (0..).zip(&body.chunks) {
                table.insert((name, number), &**chunk)?;
            }
        }
        change_footprint(&transaction, |total| total + added)?;
        Ok(transaction.commit()?)
    }

    pub fn entry(&self, result_ref: &str) -> Result<Option<Entry>, Error> {
        let transaction = self.begin_read()?;
        let Some(record) =
            transaction.open_table(RECORDS)?.get(result_ref)?.map(|row| decode(row.value())).transpose()?
        else {
            return Ok(None);
        };
        let layouts = transaction.open_table(LAYOUTS)?;
        let layout = layouts.get(result_ref)?.ok_or_else(|| Error::Damaged("a result has no layout".into()))?;
        let (stretches, map) = layout.value();
        Ok(Some(Entry { record, map: map.to_vec(), stretches, transaction }))
    }

    /// Every record, newest first.
    pub fn records(&self) -> Result<Vec<Record>, Error> {
        let table = self.begin_read()?.open_table(RECORDS)?;
        let mut records = table.iter()?.map(|row| decode(row?.1.value())).collect::<Result<Vec<_>, _>>()?;
        records.sort_by_key(|record| std::cmp::Reverse(record.created_ms));
        Ok(records)
    }

    /// Removes results, and returns the refs that named none.
    pub fn remove<'a>(&self, refs: &'a [String]) -> Result<Vec<&'a str>, Error> {
        let (transaction, mut unknown) = (self.begin_write()?, Vec::new());
        for name in refs {
            let record =
                transaction.open_table(RECORDS)?.get(name.as_str())?.map(|row| decode(row.value())).transpose()?;
            match record {
                Some(record) => remove(&transaction, record.expires_ms, name)?,
                None => unknown.push(name.as_str()),
            }
        }
        transaction.commit()?;
        Ok(unknown)
    }

    /// Removes what has expired, then whatever is next to expire until the rest fits `max_bytes`.
    pub fn sweep(&self, max_bytes: u64) -> Result<Swept, Error> {
        let transaction = self.begin_write()?;
        let swept = sweep(&transaction, max_bytes)?;
        if swept > 0 {
            transaction.commit()?;
        }
        Ok(swept)
    }

    /// Holds every result to `retention`, whichever it was stored under.
    pub fn apply(&self, retention: Retention) -> Result<Swept, Error> {
        let old = self.records()?.into_iter().filter(|record| record.age() > retention.keep_for);
        let old: Vec<String> = old.map(|record| record.result_ref).collect();
        self.remove(&old)?;
        Ok(old.len() + self.sweep(retention.max_bytes)?)
    }

    /// Gives free space back to the disk.
    pub fn compact(&mut self) -> Result<(), Error> {
        if let Handle::Writable(database) = &mut self.0 {
            database.compact(CompactionMode::Balanced)?;
        }
        Ok(())
    }
}

impl Entry {
    /// A part of the body. Only the chunks that it touches are read.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>, Error> {
        let table = self.transaction.open_table(CHUNKS)?;
        let damaged = |cause: &str| Error::Damaged(format!("a chunk {cause}"));
        chunks::read(&self.stretches, range, |number, size| {
            let chunk = table.get((self.record.result_ref.as_str(), number))?.ok_or_else(|| damaged("is missing"))?;
            let bytes = zstd::bulk::decompress(chunk.value(), size).ok();
            bytes.filter(|bytes| bytes.len() == size).ok_or_else(|| damaged("fails its checksum"))
        })
    }
}

fn builder() -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn decode(row: &[u8]) -> Result<Record, Error> {
    serde_json::from_slice(row).map_err(|error| Error::Damaged(format!("a record cannot be read: {error}")))
}

fn sweep(transaction: &WriteTransaction, max_bytes: u64) -> Result<Swept, Error> {
    let (now, mut swept) = (now_ms(), 0);
    loop {
        let total = transaction.open_table(META)?.get("footprint")?.map_or(0, |total| total.value());
        let next = transaction.open_table(EXPIRY)?.first()?.map(|(key, _)| (key.value().0, key.value().1.to_owned()));
        match next {
            Some((expires, name)) if expires <= now || total > max_bytes => remove(transaction, expires, &name)?,
            _ => return Ok(swept),
        }
        swept += 1;
    }
}

fn remove(transaction: &WriteTransaction, expires_ms: u64, name: &str) -> Result<(), Error> {
    let footprint = transaction.open_table(EXPIRY)?.remove((expires_ms, name))?.map_or(0, |bytes| bytes.value());
    transaction.open_table(RECORDS)?.remove(name)?;
    transaction.open_table(LAYOUTS)?.remove(name)?;
    transaction.open_table(CHUNKS)?.retain_in((name, 0)..=(name, u32::MAX), |_, _| false)?;
    change_footprint(transaction, |total| total.saturating_sub(footprint))
}

fn change_footprint(transaction: &WriteTransaction, change: impl FnOnce(u64) -> u64) -> Result<(), Error> {
    let mut meta = transaction.open_table(META)?;
    let total = meta.get("footprint")?.map_or(0, |total| total.value());
    meta.insert("footprint", change(total))?;
    Ok(())
}
