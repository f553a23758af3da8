//! Finds Intel GPUs, and what the system lacks to use them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const INTEL: u32 = 0x8086;
const DISPLAY_CLASS: u32 = 0x03;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IntelGpu {
    pub name: String,
    /// An integrated GPU is often no faster than the CPU.
    pub is_arc: bool,
    pub lack: Option<Lack>,
}

/// Something that is missing, and how to get it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    pub what: String,
    pub remedy: String,
}

/// The best one. `SNAPCONTEXT_SYSTEM_ROOT` stands in for `/`, as in a container that has the
/// host's tree mounted elsewhere.
pub fn intel_gpu() -> Option<IntelGpu> {
    let mut found = match env::var_os("SNAPCONTEXT_SYSTEM_ROOT") {
        Some(root) => in_device_tree(root.as_ref()),
        None if cfg!(windows) => known_to_windows(),
        None => in_device_tree("/".as_ref()),
    };
    found.sort_by_key(|gpu| !gpu.is_arc);
    found.into_iter().next()
}

fn in_device_tree(root: &Path) -> Vec<IntelGpu> {
    let cards = entries(&root.join("sys/class/drm")).into_iter().filter(|card| {
        name_of(card).strip_prefix("card").is_some_and(|number| number.parse::<u32>().is_ok())
    });
    let driven = cards.map(|card| card.join("device")).filter_map(|device| {
        let driver = name_of(&fs::read_link(device.join("driver")).ok()?);
        let lack = || lacks_access(root, &device).or_else(|| lacks_vulkan(root));
        let gpu = identify(&device).filter(|_| driver == "xe" || driver == "i915")?;
        Some(IntelGpu { lack: lack(), ..gpu })
    });
    // A card that is newer than the kernel is on the bus, and nowhere else.
    let undriven = entries(&root.join("sys/bus/pci/devices")).into_iter().filter(|device| {
        number(device, "class").is_some_and(|class| class >> 16 == DISPLAY_CLASS)
            && fs::read_link(device.join("driver")).is_err()
    });
    let undriven = undriven.filter_map(|device| identify(&device)).filter(|gpu| gpu.is_arc);
    let lack = Lack {
        what: "no kernel driver has taken it".into(),
        remedy: "run `sudo modprobe xe`; the B-series needs Linux 6.12 or later".into(),
    };
    driven.chain(undriven.map(|gpu| IntelGpu { lack: Some(lack.clone()), ..gpu })).collect()
}

fn identify(device: &Path) -> Option<IntelGpu> {
    let id = number(device, "device").filter(|_| number(device, "vendor") == Some(INTEL))?;
    let arc = match id {
        0xe20b => Some("Intel Arc B580 (B-series)"),
        0xe20c => Some("Intel Arc B570 (B-series)"),
        0xe200..=0xe2ff => Some("Intel Arc B-series"),
        0x5690..=0x56bf => Some("Intel Arc A-series"),
        _ => None,
    };
    let name = arc.map_or_else(|| format!("Intel graphics {id:#06x}"), str::to_owned);
    Some(IntelGpu { name, is_arc: arc.is_some(), lack: None })
}

fn lacks_access(root: &Path, device: &Path) -> Option<Lack> {
    let nodes = entries(&device.join("drm"));
    let node = nodes.iter().map(|node| name_of(node)).find(|it| it.starts_with("renderD"))?;
    let opened = fs::File::options().read(true).write(true).open(root.join("dev/dri").join(&node));
    let (what, remedy) = match opened.err()?.kind() {
        io::ErrorKind::PermissionDenied => {
            ("may not be opened", "run `sudo usermod -aG render $USER`, and log in again")
        }
        _ => ("is missing", "in a container, add `--device /dev/dri` to `docker run`"),
    };
    Some(Lack { what: format!("/dev/dri/{node} {what}"), remedy: remedy.into() })
}

fn lacks_vulkan(root: &Path) -> Option<Lack> {
    let folders = ["usr/share", "usr/local/share", "etc", "run/opengl-driver/share"];
    let mut drivers = folders.iter().flat_map(|it| entries(&root.join(it).join("vulkan/icd.d")));
    if drivers.any(|driver| name_of(&driver).starts_with("intel_icd")) {
        return None;
    }
    let release = fs::read_to_string(root.join("etc/os-release")).unwrap_or_default();
    let is = |family| release.lines().any(|line| line.starts_with("ID") && line.contains(family));
    let command = match () {
        () if is("suse") => "zypper install libvulkan_intel",
        () if is("fedora") => "dnf install mesa-vulkan-drivers",
        () if is("arch") => "pacman -S vulkan-intel",
        () => "apt install mesa-vulkan-drivers",
    };
    let what = "Intel's Vulkan driver is not installed".into();
    Some(Lack { what, remedy: format!("run `sudo {command}`") })
}

fn known_to_windows() -> Vec<IntelGpu> {
    const QUERY: &str = "Get-CimInstance Win32_VideoController | \
        Where-Object PNPDeviceID -like '*VEN_8086*' | ForEach-Object Name";
    let Ok(powershell) = which::which_global("powershell") else { return Vec::new() };
    let listed = std::process::Command::new(powershell).args(["-NoProfile", "-c", QUERY]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let gpu = |name: &str| IntelGpu { name: name.into(), is_arc: name.contains("Arc"), lack: None };
    String::from_utf8_lossy(&listed)
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(gpu)
        .collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn number(device: &Path, attribute: &str) -> Option<u32> {
    let text = fs::read_to_string(device.join(attribute)).ok()?;
    u32::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}
