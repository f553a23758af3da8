//! Reads a zip or tar archive. One entry that is a link or leads outside refuses all of it.

use std::io::{Cursor, Read};

use anyhow::{Result, bail};

use super::bundle::{Bundle, MOST_BYTES, not_a_file};

pub(super) fn unpack(bytes: &[u8]) -> Result<Bundle> {
    match bytes {
        [b'P', b'K', ..] => zip(bytes),
        // What is skipped between the files must be bounded too.
        [0x1f, 0x8b, ..] => tar(&mut flate2::read::GzDecoder::new(bytes).take(2 * MOST_BYTES)),
        _ if bytes.get(257..262) == Some(b"ustar") => tar(&mut &*bytes),
        _ => bail!("it is not a zip or tar archive"),
    }
}

fn zip(bytes: &[u8]) -> Result<Bundle> {
    let (mut archive, mut bundle) = (zip::ZipArchive::new(Cursor::new(bytes))?, Bundle::default());
    for number in 0..archive.len() {
        let mut entry = archive.by_index(number)?;
        let name = entry.name()?.into_owned();
        if entry.is_symlink() {
            return Err(not_a_file(&name));
        }
        if !entry.is_dir() {
            let is_executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            bundle.add(&name, &mut entry, is_executable)?;
        }
    }
    Ok(bundle)
}

fn tar(bytes: &mut dyn Read) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    for entry in tar::Archive::new(bytes).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let kind = entry.header().entry_type();
        if kind.is_file() {
            let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
            bundle.add(&name, &mut entry, is_executable)?;
        } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
            return Err(not_a_file(&name));
        }
    }
    Ok(bundle)
}
