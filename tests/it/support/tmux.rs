//! A shell in a tmux server of its own, typed into and read as a person would.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::{Ran, Scratch};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(30);

pub struct Tmux<'a> {
    scratch: &'a Scratch,
    socket: PathBuf,
}

impl<'a> Tmux<'a> {
    /// The shell's prompt is `$ `, and the binary is on its PATH.
    pub fn shell(scratch: &'a Scratch, (width, height): (u16, u16)) -> Self {
        let tmux = Self { scratch, socket: scratch.home.join("tmux.socket") };
        let folder = Path::new(env!("CARGO_BIN_EXE_snapcontext")).parent().unwrap();
        let path = format!("PATH={}:{}", folder.display(), env::var("PATH").unwrap());
        let (width, height) = (width.to_string(), height.to_string());
        let session = ["new-session", "-d", "-x", &width, "-y", &height];
        let shell = ["env", &path, "PS1=$ ", "bash", "--norc", "--noprofile"];
        let settings = scratch.home.join("tmux.conf");
        fs::write(
            &settings,
            "set -g status off\nset -g history-limit 20000\nset -s escape-time 0\n",
        )
        .unwrap();
        tmux.run(&[&["-u", "-f", settings.to_str().unwrap()], &session[..], &shell].concat());
        tmux.sees("$");
        tmux
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.scratch.program("tmux");
        Ran::from(tmux.arg("-S").arg(&self.socket).args(arguments).output().unwrap())
            .exits(0)
            .stdout
    }

    /// Keys by their tmux names, separated by spaces.
    pub fn press(&self, keys: &str) -> &Self {
        self.run(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
        self
    }

    pub fn write(&self, text: &str) -> &Self {
        self.run(&["send-keys", "-l", "--", text]);
        self
    }

    /// Types a line and Enter, and waits as a person would before typing on.
    pub fn say(&self, line: &str) -> &Self {
        self.write(line).press("Enter");
        thread::sleep(Duration::from_millis(150));
        self
    }

    /// `flags` is `-p` for a bracketed paste, and `-d` for one that arrives as keys.
    pub fn paste(&self, text: &str, flags: &str) -> &Self {
        let file = self.scratch.home.join("paste");
        fs::write(&file, text).unwrap();
        self.run(&["load-buffer", file.to_str().unwrap()]);
        self.run(&["paste-buffer", flags]);
        self
    }

    pub fn resize(&self, (width, height): (u16, u16)) -> &Self {
        self.run(&["resize-window", "-x", &width.to_string(), "-y", &height.to_string()]);
        // tmux passes on at most one new size in a quarter of a second.
        thread::sleep(Duration::from_millis(400));
        self
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// The scrollback and the screen, with wrapped lines joined.
    pub fn everything(&self) -> String {
        self.run(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// The value of a tmux format, such as `#{alternate_on}`.
    pub fn show(&self, format: &str) -> String {
        self.run(&["display-message", "-p", format]).trim().to_owned()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) -> &Self {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < PATIENCE, "waited in vain for {what}:\n{}", self.screen());
            thread::sleep(POLL);
        }
        self
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.until(&format!("{text:?}"), |tmux| tmux.screen().contains(text))
    }

    #[track_caller]
    pub fn loses(&self, text: &str) -> &Self {
        self.until(&format!("{text:?} to go"), |tmux| !tmux.screen().contains(text))
    }

    /// Compares the screen with `tests/snapshots/NAME.txt`. `UPDATE_SNAPSHOTS=1` rewrites that.
    #[track_caller]
    pub fn matches(&self, name: &str, masks: &[(&str, &str)]) -> &Self {
        let file =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/snapshots/{name}.txt"));
        let masked = |tmux: &Self| {
            // How far the screen has scrolled depends on how tall the live rows once were.
            let rows = tmux.run(&["capture-pane", "-p", "-S", "-"]).trim_end().to_owned() + "\n";
            masks.iter().fold(rows, |screen, (pattern, mask)| {
                regex::Regex::new(pattern).unwrap().replace_all(&screen, *mask).into_owned()
            })
        };
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            thread::sleep(Duration::from_secs(1));
            fs::write(&file, masked(self)).unwrap();
        }
        let expected = fs::read_to_string(&file).unwrap();
        self.until(&format!("\n{expected}\nbut got"), |tmux| masked(tmux) == expected)
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ =
            self.scratch.program("tmux").arg("-S").arg(&self.socket).arg("kill-server").output();
    }
}
