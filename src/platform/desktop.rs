//! The clipboard and notifications, through the programs that each desktop has for them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::problem::Problem;
use super::program_outside;

/// An X clipboard waits for its owner, who may hang.
const PATIENCE: Duration = Duration::from_secs(5);
const WINDOWS_COPY: &str = "[Console]::InputEncoding = [Text.Encoding]::UTF8; \
    Set-Clipboard -Value ([Console]::In.ReadToEnd())";
const WINDOWS_IMAGE: &str = "Add-Type -AssemblyName System.Windows.Forms; \
    $image = [Windows.Forms.Clipboard]::GetImage(); if (!$image) { exit 1 }; \
    $bytes = New-Object IO.MemoryStream; $image.Save($bytes, [Drawing.Imaging.ImageFormat]::Png); \
    [Convert]::ToBase64String($bytes.ToArray())";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Desktop {
    Mac,
    Windows,
    Wayland,
    X11,
}

/// Those that the user sits at. Over SSH, only a forwarded display is theirs.
fn desktops() -> Vec<Desktop> {
    let is_here = !is_set("SSH_CONNECTION");
    let all = [
        (Desktop::Mac, is_here && cfg!(target_os = "macos")),
        (Desktop::Windows, is_here && (cfg!(windows) || is_set("WSL_DISTRO_NAME"))),
        (Desktop::Wayland, is_set("WAYLAND_DISPLAY")),
        (Desktop::X11, is_set("DISPLAY")),
    ];
    all.into_iter().filter_map(|(desktop, is_there)| is_there.then_some(desktop)).collect()
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// `None` unless it is installed outside `project`, where a sandboxed command could have put one.
fn command(words: &[&str], project: &Path) -> Option<Command> {
    let program: PathBuf = program_outside(words.first()?, project)?;
    let mut command = Command::new(program);
    command.args(&words[1..]).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Some(command)
}

/// Whether a program took the text.
pub async fn copy(text: &str, project: &Path) -> bool {
    let mut lines: Vec<&[&str]> = Vec::new();
    for desktop in desktops() {
        lines.extend_from_slice(match desktop {
            Desktop::Mac => &[&["pbcopy"]],
            Desktop::Windows => &[&["powershell.exe", "-NoProfile", "-Command", WINDOWS_COPY]],
            Desktop::Wayland => &[&["wl-copy"]],
            Desktop::X11 => &[&["xclip", "-selection", "clipboard"], &["xsel", "-ib"]],
        });
    }
    if is_set("TMUX") {
        // By default tmux passes its own buffers on to the terminal, and no program's.
        lines.push(&["tmux", "load-buffer", "-w", "-"]);
    }
    for command in lines.into_iter().filter_map(|words| command(words, project)) {
        if matches!(tokio::time::timeout(PATIENCE, feed(command, text)).await, Ok(Some(true))) {
            return true;
        }
    }
    false
}

async fn feed(mut command: Command, text: &str) -> Option<bool> {
    let mut child = command.stdin(Stdio::piped()).spawn().ok()?;
    child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
    Some(child.wait().await.ok()?.success())
}

/// The clipboard's image, as a PNG file's bytes.
pub async fn pasted_image(project: &Path) -> Result<Vec<u8>, Problem> {
    let mut was_read = false;
    for desktop in desktops() {
        let words: &[&str] = match desktop {
            Desktop::Mac => &["osascript", "-e", "the clipboard as «class PNGf»"],
            Desktop::Windows => {
                &["powershell.exe", "-NoProfile", "-Sta", "-Command", WINDOWS_IMAGE]
            }
            Desktop::Wayland => &["wl-paste", "--type", "image/png"],
            Desktop::X11 => &["xclip", "-selection", "clipboard", "-t", "image/png", "-o"],
        };
        let Some(mut command) = command(words, project) else { continue };
        was_read = true;
        if let Ok(Ok(output)) =
            tokio::time::timeout(PATIENCE, command.stdout(Stdio::piped()).output()).await
            && let Some(bytes) = decode(desktop, output.stdout)
            && bytes.starts_with(b"\x89PNG")
        {
            return Ok(bytes);
        }
    }
    if was_read {
        return Err(Problem::failed("the clipboard holds no image"));
    }
    Err(Problem::failed("the clipboard cannot be read here")
        .hint("that takes a desktop, and on Linux wl-paste or xclip; @FILE attaches an image file"))
}

fn decode(desktop: Desktop, output: Vec<u8>) -> Option<Vec<u8>> {
    match desktop {
        Desktop::Wayland | Desktop::X11 => Some(output),
        Desktop::Windows => STANDARD.decode(output.trim_ascii()).ok(),
        Desktop::Mac => {
            let digits = str::from_utf8(&output).ok()?.trim().strip_prefix("«data PNGf")?;
            let digits = digits.strip_suffix('»')?;
            let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
            (0..digits.len()).step_by(2).map(byte).collect()
        }
    }
}

/// Whether a program showed the notification.
pub async fn notify(title: &str, body: &str, project: &Path) -> bool {
    const SCRIPT: &str = "on run words\ndisplay notification (item 2 of words) with title (item 1 of words)\nend run";
    let words: &[&str] = match desktops().first() {
        Some(Desktop::Mac) => &["osascript", "-e", SCRIPT, "--", title, body],
        Some(Desktop::Wayland | Desktop::X11) => &["notify-send", "--", title, body],
        Some(Desktop::Windows) | None => return false,
    };
    let Some(mut command) = command(words, project) else { return false };
    matches!(tokio::time::timeout(PATIENCE, command.status()).await, Ok(Ok(it)) if it.success())
}

#[test]
fn an_image_is_read_as_each_system_prints_it() {
    let read = |desktop, text: &str| decode(desktop, text.into());
    assert_eq!(read(Desktop::Mac, "«data PNGf89504E47»\n").unwrap(), b"\x89PNG");
    assert_eq!(read(Desktop::Windows, "iVBORw==\r\n").unwrap(), b"\x89PNG");
    assert_eq!(read(Desktop::Mac, "«data PNGf895»"), None);
}
