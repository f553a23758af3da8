//! Git keeps a short pointer in the place of an LFS file. Working that out takes only a hash, so a
//! file can be compared without starting git-lfs, which a repository can configure.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::platform::digest;
use crate::platform::metadata::open_regular;

/// With this argument, our program is a clean filter that stores nothing.
pub const AS_FILTER: &str = "--snapcontext-lfs-pointer";
pub(super) const LONGEST_POINTER: usize = 1024;
const FIRST_LINE: &str = "version https://git-lfs.github.com/spec/v1\n";

/// Speaks git's protocol for a filter `process`, until git hangs up.
pub fn serve_as_filter() -> io::Result<()> {
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    let mut say = |packets: &[&[u8]]| {
        for packet in packets.iter().filter(|packet| !packet.is_empty()) {
            write!(output, "{:04x}", packet.len() + 4)?;
            output.write_all(packet)?;
        }
        output.write_all(b"0000").and_then(|()| output.flush())
    };
    io::copy(&mut Packets::of(&mut input), &mut io::sink())?;
    say(&[b"git-filter-server\n", b"version=2\n"])?;
    io::copy(&mut Packets::of(&mut input), &mut io::sink())?;
    say(&[b"capability=clean\n"])?;
    while !input.fill_buf()?.is_empty() {
        io::copy(&mut Packets::of(&mut input), &mut io::sink())?;
        let pointer = pointer_to(Packets::of(&mut input))?;
        say(&[b"status=success\n"])?;
        say(&[&pointer])?;
        say(&[])?;
    }
    Ok(())
}

/// The bytes of git's packets, up to the next empty one.
struct Packets<R> {
    input: R,
    /// Of the present packet. `None` after the last.
    left: Option<usize>,
}

impl<R> Packets<R> {
    fn of(input: R) -> Self {
        Self { input, left: Some(0) }
    }
}

impl<R: Read> Read for Packets<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == Some(0) {
            let mut length = [0; 4];
            self.input.read_exact(&mut length)?;
            let length = usize::from_str_radix(&String::from_utf8_lossy(&length), 16);
            self.left = length.map_err(io::Error::other)?.checked_sub(4);
        }
        let Some(left) = self.left else { return Ok(0) };
        let length = left.min(buffer.len());
        self.input.read_exact(&mut buffer[..length])?;
        self.left = Some(left - length);
        Ok(length)
    }
}

/// Whether `blob` is a pointer to this file's content.
pub(super) fn points_to(blob: &[u8], file: &Path) -> bool {
    blob.starts_with(FIRST_LINE.as_bytes())
        && open_regular(file).and_then(pointer_to).is_ok_and(|pointer| pointer == blob)
}

/// An empty file and a pointer stand for themselves.
fn pointer_to(mut content: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    content.by_ref().take(LONGEST_POINTER as u64).read_to_end(&mut start)?;
    if start.is_empty() || start.len() < LONGEST_POINTER && start.starts_with(FIRST_LINE.as_bytes())
    {
        return Ok(start);
    }
    let mut hasher = Sha256::new_with_prefix(&start);
    let mut size = start.len();
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        size += length;
    }
    let hash = digest::hex(&hasher.finalize());
    Ok(format!("{FIRST_LINE}oid sha256:{hash}\nsize {size}\n").into_bytes())
}
