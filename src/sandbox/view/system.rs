//! The operating system's own folders. `/run` and `/var` are left out, and with them the
//! sockets of the host's services.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Access, View, entries};
use crate::platform;
use crate::sandbox::scratch::Scratch;

const FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /gnu/store \
    /snap /var/lib/gems /var/lib/texmf /var/cache/fontconfig";
/// Files that no ordinary user can read, and that root's commands should not read either.
const KEYS: &str = "/etc/ssl/private /etc/pki/tls/private /etc/letsencrypt /etc/wireguard \
    /etc/NetworkManager/system-connections /etc/kubernetes /etc/rancher /etc/docker \
    /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/mysql/debian.cnf /etc/environment";

pub(super) fn add(view: &mut View, scratch: &Scratch) {
    for folder in FOLDERS.split(' ').map(Path::new) {
        match fs::read_link(folder) {
            Ok(target) if target.starts_with("usr") || target.starts_with("/usr") => {
                view.links.insert(folder.to_owned(), target);
            }
            _ if view.mounts.contains_key(folder) => {}
            _ => {
                if let Ok(real) = folder.canonicalize() {
                    view.put(folder, real, Access::ReadOnly);
                }
            }
        }
    }
    view.put("/var/tmp", scratch.temporary(), Access::Private);
    // With systemd this is a link into /run.
    if let Some(real) = fs::canonicalize("/etc/resolv.conf").ok().filter(|real| !view.shows(real)) {
        view.put(&real, &real, Access::ReadOnly);
    }
    let is_root = platform::user_and_group().0 == 0;
    let near_top = ["/etc", "/etc/ssh"].into_iter().filter(|_| is_root);
    let private = near_top.flat_map(|folder| entries(folder.as_ref())).filter(is_private);
    for path in private.map(|entry| entry.path()).chain(KEYS.split(' ').map(PathBuf::from)) {
        view.hide(&path, scratch);
    }
}

fn is_private(entry: &fs::DirEntry) -> bool {
    entry.metadata().is_ok_and(|found| !platform::permits(&found, 0o004) && found.len() > 0)
}

pub(super) fn writable_mount_points() -> Vec<PathBuf> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let point = |line: &str| {
        let mut fields = line.split(' ').skip(4);
        let point = fields.next()?.replace(r"\040", " ").replace(r"\011", "\t");
        let point = point.replace(r"\012", "\n").replace(r"\134", r"\");
        fields.next()?.starts_with("rw").then(|| point.into())
    };
    String::from_utf8_lossy(&table).lines().filter_map(point).collect()
}
