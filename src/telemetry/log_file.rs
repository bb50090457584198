//! A file of lines that many processes append to and rotate: `NAME`, then `NAME.1` (or `NAME.1.gz`)
//! and so on, from new to old.
//!
//! A writer locks the file itself, so processes with different state folders may share one. Taking
//! its name away is the last step of a rotation, so whoever holds the lock on the file that has the
//! name is the only one at work.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::platform;

/// The endings of a rotated file.
const PLAIN: &str = "";
const GZIP: &str = ".gz";

pub struct LogFile {
    pub path: PathBuf,
    pub max_size: u64,
    pub max_files: usize,
    pub compress: bool,
}

impl LogFile {
    /// Appends lines, each of which ends with its break. If a rotation fails, they are still written.
    pub fn append(&self, mut lines: &[String]) -> io::Result<()> {
        while !lines.is_empty() {
            let mut file = self.lock()?;
            let size = ready_for_lines(&mut file)?;
            let sizes = lines.iter().scan(size, |size, line| {
                *size += line.len() as u64;
                Some(*size)
            });
            let fitting = sizes.take_while(|&size| size <= self.max_size).count().max(usize::from(size == 0));
            file.write_all(lines[..fitting].concat().as_bytes())?;
            lines = &lines[fitting..];
            if !lines.is_empty()
                && let Err(error) = self.rotate(&mut file)
            {
                file.write_all(lines.concat().as_bytes())?;
                return Err(io::Error::other(format!("it cannot be rotated: {error}")));
            }
        }
        Ok(())
    }

    fn lock(&self) -> io::Result<File> {
        if self.path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.path.parent().map(platform::create_private_folder).transpose()?;
        loop {
            let file = platform::private_file().append(true).open(&self.path)?;
            file.lock()?;
            // Another process may have rotated it while this one waited.
            if platform::has_name(&file, &self.path)? {
                return Ok(file);
            }
        }
    }

    fn rotate(&self, file: &mut File) -> io::Result<()> {
        let path = followed(&self.path);
        let kept = (1..).take_while(|&number| find_rotated(&path, number).is_some()).count();
        for number in (1..=kept).rev() {
            let Some((old, ending)) = find_rotated(&path, number) else { continue };
            if number < self.max_files {
                fs::rename(old, rotated(&path, number + 1, ending))?;
            } else {
                fs::remove_file(old)?;
            }
        }
        if self.max_files > 0 && !self.compress {
            return fs::rename(&path, rotated(&path, 1, PLAIN));
        }
        if self.max_files > 0 {
            let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            let mut packer = GzEncoder::new(draft, Compression::fast());
            file.rewind()?;
            io::copy(file, &mut packer)?;
            let draft = packer.finish()?;
            draft.as_file().sync_data()?;
            draft.persist(rotated(&path, 1, GZIP))?;
        }
        fs::remove_file(path)
    }
}

/// Ends a line that a crash or a full disk left open, and gives the file's size. A file that is not
/// a log is refused, so that a wrong path cannot spoil it or rotate it away.
fn ready_for_lines(file: &mut File) -> io::Result<u64> {
    let mut start = Vec::new();
    Read::take(&*file, 256).read_to_end(&mut start)?;
    if start.is_empty() {
        return Ok(0);
    }
    if !start.starts_with(b"{\"") || memchr::memmem::find(&start, b"\"time").is_none() {
        return Err(io::Error::other("it holds something other than a log; choose another file"));
    }
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    file.stream_position()
}

/// Rotation happens where a link leads, so that the link stays.
fn followed(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn rotated(path: &Path, number: usize, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{number}{ending}"));
    name.into()
}

fn find_rotated(path: &Path, number: usize) -> Option<(PathBuf, &'static str)> {
    [PLAIN, GZIP].into_iter().map(|ending| (rotated(path, number, ending), ending)).find(|(path, _)| path.exists())
}

/// The content of each rotated file, from new to old.
pub fn history(path: &Path) -> impl Iterator<Item = io::Result<Box<dyn BufRead>>> + use<> {
    let path = followed(path);
    (1..).map_while(move |number| find_rotated(&path, number)).map(|(path, ending)| {
        let file = File::open(path)?;
        let content: Box<dyn Read> = if ending == GZIP { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
        Ok(Box::new(BufReader::new(content)) as Box<dyn BufRead>)
    })
}

/// Reads whole lines as they are added, and moves on to the new file after a rotation. It takes no
/// lock, so it cannot hold up a writer.
pub struct Follower {
    path: PathBuf,
    file: Option<BufReader<File>>,
    unfinished: Vec<u8>,
}

impl Follower {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, unfinished: Vec::new() }
    }

    /// The next line, if there is one yet.
    pub fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut is_replaced = false;
        loop {
            let Some(file) = &mut self.file else {
                match File::open(&self.path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                    opened => *self = Self { file: Some(BufReader::new(opened?)), ..Self::new(self.path.clone()) },
                }
                continue;
            };
            file.read_until(b'\n', &mut self.unfinished)?;
            if self.unfinished.ends_with(b"\n") {
                return Ok(Some(std::mem::take(&mut self.unfinished)));
            }
            if std::mem::take(&mut is_replaced) {
                self.file = None;
                continue;
            }
            // A replaced file is read once more, for lines that came just before its rotation.
            let is_truncated = file.get_ref().metadata()?.len() < file.stream_position()?;
            is_replaced = is_truncated || !platform::has_name(file.get_ref(), &self.path)?;
            if !is_replaced {
                return Ok(None);
            }
        }
    }
}
