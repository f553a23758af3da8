//! What differs between systems: where a browser is installed, and how it is handed its pipes.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::platform::Tied;

const ON_PATH: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
    "microsoft-edge",
    "brave-browser",
];

pub const HOW_TO_INSTALL: &str = if cfg!(target_os = "macos") {
    "brew install --cask google-chrome"
} else if cfg!(windows) {
    "winget install Google.Chrome"
} else {
    "sudo apt install chromium"
};

pub struct Started {
    pub process: Tied,
    pub from: Box<dyn AsyncRead + Send + Unpin>,
    pub to: Box<dyn AsyncWrite + Send + Unpin>,
}

/// The browsers on this machine, best first.
pub fn installed() -> impl Iterator<Item = PathBuf> {
    let on_path = ON_PATH.iter().filter_map(|name| which::which_global(name).ok());
    on_path.chain(usual_places().into_iter().filter(|path| path.is_file()))
}

#[cfg(unix)]
fn usual_places() -> Vec<PathBuf> {
    let application = |name| format!("/Applications/{name}.app/Contents/MacOS/{name}").into();
    ["Google Chrome", "Chromium", "Microsoft Edge"].map(application).into()
}

#[cfg(windows)]
fn usual_places() -> Vec<PathBuf> {
    let programs =
        [r"Google\Chrome\Application\chrome.exe", r"Microsoft\Edge\Application\msedge.exe"];
    let folders = ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"];
    let folders = folders.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    folders.flat_map(|folder| programs.map(|program| folder.join(program))).collect()
}

/// Chromium refuses to start its own sandbox as root.
pub fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::geteuid().is_root();
    #[cfg(windows)]
    return false;
}

/// The browser reads commands from descriptor 3 and answers on 4.
#[cfg(unix)]
pub fn start(mut command: Command) -> io::Result<Started> {
    use std::os::unix::process::CommandExt;

    use tokio::process::{ChildStdin, ChildStdout};

    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let move_pipes = || {
        for (old, new) in [(0, 3), (1, 4), (2, 1)] {
            // SAFETY: the descriptors are the child's own, and it is about to run another program.
            if unsafe { libc::dup2(old, new) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: `dup2` is async-signal-safe.
    unsafe { command.pre_exec(move_pipes) };
    let mut process = Tied::spawn(command)?;
    let from = ChildStdout::from_std(process.take_stdout().ok_or(io::ErrorKind::BrokenPipe)?)?;
    let to = ChildStdin::from_std(process.take_stdin().ok_or(io::ErrorKind::BrokenPipe)?)?;
    Ok(Started { process, from: Box::new(from), to: Box::new(to) })
}

/// The browser inherits two handles, whose numbers it is told.
#[cfg(windows)]
pub fn start(mut command: Command) -> io::Result<Started> {
    use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};

    const INHERIT: u32 = 1;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    }
    let ((commands, to), (from, answers)) = (io::pipe()?, io::pipe()?);
    let theirs = [commands.as_raw_handle(), answers.as_raw_handle()];
    for handle in theirs {
        // SAFETY: the handle stays open until this function returns.
        if unsafe { SetHandleInformation(handle, INHERIT, INHERIT) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    let [commands_number, answers_number] = theirs.map(|handle| handle as usize);
    command.arg(format!("--remote-debugging-io-pipes={commands_number},{answers_number}"));
    command.stdin(Stdio::null());
    let process = Tied::spawn(command)?;
    let file = |handle: OwnedHandle| tokio::fs::File::from_std(handle.into());
    Ok(Started { process, from: Box::new(file(from.into())), to: Box::new(file(to.into())) })
}
