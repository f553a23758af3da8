//! Builds the OS sandbox's file system: an empty root with the view mounted into it.

use std::ffi::CString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

use crate::sandbox::view::{Access, Cover, Guard, Mount, SHARED, View, overlay_options};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// Returns the guarantees that could not be given.
pub(super) fn build(view: &View) -> Result<Vec<String>> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private).context("mounting is not allowed in a user namespace")?;
    let shared = view.mounts.get(Path::new(SHARED)).context("the view has no shared folder")?;
    let root = shared.source.with_file_name("root");
    fs::create_dir_all(&root)?;
    new_file_system("tmpfs", &root, "mode=755")?;

    add_devices(&root.join("dev"))?;
    new_file_system("proc", &root.join("proc"), "")?;
    for (link, target) in &view.links {
        symlink(target, inside(&root, link))?;
    }
    let mut gaps = Vec::new();
    for (target, what) in &view.mounts {
        let added = add(what, &inside(&root, target), &root);
        gaps.extend(added.with_context(|| format!("{} cannot be mounted", target.display()))?);
    }
    make_read_only(&root.join("dev"))?;
    make_read_only(&root)?;
    std::env::set_current_dir(&root)?;
    rustix::process::pivot_root(".", ".").context("the root cannot be changed")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    Ok(gaps)
}

fn inside(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn add(what: &Mount, place: &Path, root: &Path) -> Result<Option<String>> {
    if fs::symlink_metadata(place).is_err() {
        create_mount_point(place, &what.source)?;
    }
    // An absolute link on the way would lead out of the new root, and leave this path uncovered.
    anyhow::ensure!(place.canonicalize()?.starts_with(root), "a link leads elsewhere");
    match &what.access {
        Access::Writable | Access::Private => mount::mount_bind_recursive(&what.source, place)?,
        Access::ReadOnly | Access::Hidden => bind_read_only(&what.source, place)?,
        Access::CopyOnWrite(layer) => return copy_on_write(&what.source, layer, place),
    }
    Ok(None)
}

fn copy_on_write(cache: &Path, layer: &Path, place: &Path) -> Result<Option<String>> {
    // Without `volatile`, unmounting waits until the whole disk is synced.
    let overlay = || {
        new_file_system("overlay", place, &(overlay_options(cache, layer) + ",userxattr,volatile"))
    };
    let in_memory = || {
        new_file_system("tmpfs", layer, "")?;
        ["upper", "work"].iter().try_for_each(|part| fs::create_dir(layer.join(part)))?;
        overlay()
    };
    if overlay().or_else(|_| in_memory()).is_ok() {
        return Ok(None);
    }
    bind_read_only(cache, place)?;
    Ok(Some(format!("the cache {} is read-only: no overlay can be mounted", cache.display())))
}

fn add_devices(folder: &Path) -> Result<()> {
    new_file_system("tmpfs", folder, "mode=755")?;
    for name in DEVICES {
        let device = Path::new("/dev").join(name);
        if device.exists() {
            fs::File::create(folder.join(name))?;
            // A read-only device can be written to, but its mode cannot be changed.
            bind_read_only(&device, &folder.join(name))?;
        }
    }
    DEVICE_LINKS.iter().try_for_each(|(name, target)| symlink(target, folder.join(name)))?;
    new_file_system("devpts", &folder.join("pts"), "newinstance,ptmxmode=666,mode=620")?;
    new_file_system("tmpfs", &folder.join("shm"), "mode=1777,size=1g")
}

/// Root needs no capability to write these, and they are the whole machine's.
pub(super) fn lock_kernel_settings() -> Result<()> {
    let parts = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];
    let paths = parts.iter().map(|part| Path::new("/proc").join(part));
    paths.filter(|path| path.exists()).try_for_each(|path| bind_read_only(&path, &path))
}

/// Runs after the root has changed, where no link can lead to the host's files.
pub(super) fn guard(guards: &[Guard]) -> Result<()> {
    for guard in guards.iter().filter(|guard| guard.path.exists()) {
        let path = &guard.path;
        let source = match guard.cover {
            Cover::ReadOnly | Cover::Locked | Cover::Unsaved | Cover::Linked => path.clone(),
            Cover::Filtered => Path::new(SHARED).join(guard.copy_name()),
            Cover::SecretFile => Path::new(SHARED).join("mask"),
            Cover::Folder => Path::new(SHARED).join("empty"),
        };
        bind_read_only(&source, path)
            .with_context(|| format!("{} cannot be protected", path.display()))?;
    }
    Ok(())
}

fn create_mount_point(place: &Path, source: &Path) -> Result<()> {
    if source.is_dir() {
        return Ok(fs::create_dir_all(place)?);
    }
    fs::create_dir_all(place.with_file_name(""))?;
    Ok(fs::File::create_new(place).map(drop)?)
}

fn new_file_system(kind: &str, place: &Path, options: &str) -> Result<()> {
    fs::create_dir_all(place)?;
    let mounted = mount::mount(kind, place, kind, MountFlags::NOSUID, &*CString::new(options)?);
    mounted.with_context(|| format!("{kind} cannot be mounted"))
}

fn bind_read_only(source: &Path, place: &Path) -> Result<()> {
    mount::mount_bind_recursive(source, place)?;
    make_read_only(place)
}

fn make_read_only(place: &Path) -> Result<()> {
    // The kernel refuses a remount that would drop one of these.
    let locked = [
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let present = rustix::fs::statvfs(place)?.f_flag;
    let kept = locked.into_iter().filter(|(flag, _)| present.contains(*flag)).map(|(_, flag)| flag);
    let flags = kept
        .fold(MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID, |all, flag| all | flag);
    Ok(mount::mount_remount(place, flags, "")?)
}
