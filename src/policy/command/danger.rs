//! Names destructive patterns for the person who is watching. The sandbox is what stops them, so
//! a pattern that is missed here is still contained.

use super::syntax::{SHELLS, every_command};

const DISKS: &[&str] =
    &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-"];
const DISK_TOOLS: &[&str] =
    &["mkswap", "wipefs", "fdisk", "sfdisk", "sgdisk", "parted", "blkdiscard", "mke2fs"];
const INTERPRETERS: &[&str] = &["python", "python3", "perl", "ruby", "node", "php"];

pub fn warning(line: &str) -> Option<String> {
    let commands = every_command(line);
    let packed: String = line.chars().filter(|letter| !" \t\n\"'".contains(*letter)).collect();
    let pattern = if is_fork_bomb(&packed) {
        "fork bomb: it starts processes without end"
    } else if packed.split('>').skip(1).any(is_disk) {
        "disk write: it writes straight to a device"
    } else if runs_download(&commands, &packed) {
        "download piped to a shell: it runs code that nobody has read"
    } else {
        commands.iter().find_map(|words| of_command(&words[0], &words[1..]))?
    };
    Some(pattern.to_owned())
}

fn of_command(program: &str, arguments: &[String]) -> Option<&'static str> {
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let has_letter = |letters: &[char]| {
        let is_bundle = |word: &&String| word.starts_with('-') && !word.starts_with("--");
        arguments.iter().filter(is_bundle).any(|bundle| bundle.contains(letters))
    };
    let recursive = has("--recursive") || has_letter(&['r', 'R']);
    let names_everything = arguments.iter().any(|argument| is_everything(argument));
    let writes_disk = match program {
        "dd" => arguments.iter().filter_map(|word| word.strip_prefix("of=")).any(is_disk),
        "shred" | "tee" | "cp" => arguments.last().is_some_and(|word| is_disk(word)),
        _ => program.starts_with("mkfs") || DISK_TOOLS.contains(&program),
    };
    let deletes_everything = match program {
        "rm" => recursive && names_everything,
        "find" => {
            has("-delete")
                && names_everything
                && !arguments.iter().any(|word| word.ends_with("name") || word.ends_with("path"))
        }
        _ => false,
    };
    Some(match program {
        _ if writes_disk => "disk write: it formats or overwrites a device",
        _ if deletes_everything || has("--no-preserve-root") => {
            "wholesale deletion: it removes a whole project, home folder or system"
        }
        "chmod" if has("777") || has("0777") => "open permissions: it lets anyone change the files",
        "chown" if recursive => "change of owner: it hands over a whole tree",
        "pkill" | "killall" => "kill by name: it ends every process that matches",
        "kill" if has("-9") || has("-KILL") || has("-SIGKILL") => {
            "forced kill: the process cannot clean up"
        }
        "sudo" if ["rm", "dd", "mv", "chmod", "chown", "shred"].into_iter().any(has) => {
            "destructive sudo: it changes or removes files as root"
        }
        _ => return None,
    })
}

fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| DISKS.iter().any(|disk| name.starts_with(disk)))
}

fn is_everything(path: &str) -> bool {
    let folder = path.trim_end_matches(['*', '/', '.']);
    let is_system_folder = folder.starts_with('/') && !folder[1..].contains('/');
    !path.is_empty()
        && (is_system_folder || ["", "~", "$HOME", "${HOME}", "$PWD", ".git"].contains(&folder))
}

/// A function whose body pipes itself into itself.
fn is_fork_bomb(packed: &str) -> bool {
    packed.match_indices("(){").any(|(at, opening)| {
        let body = &packed[at + opening.len()..];
        let name = body.split(['|', '&', '}', '{']).next().unwrap_or_default();
        let again = body[name.len()..].strip_prefix(['|', '&']);
        !name.is_empty()
            && packed[..at].ends_with(name)
            && again.is_some_and(|rest| rest.starts_with(name))
    })
}

fn runs_download(commands: &[Vec<String>], packed: &str) -> bool {
    let is_download = |words: &Vec<String>| matches!(words[0].as_str(), "curl" | "wget");
    let is_shell = |words: &Vec<String>| {
        SHELLS.contains(&words[0].as_str()) || matches!(words[0].as_str(), "source" | ".")
    };
    let runs_its_input = |words: &Vec<String>| {
        let mut arguments =
            words[1..].iter().take_while(|word| !matches!(word.as_str(), "-" | "--" | "-s"));
        (is_shell(words) || INTERPRETERS.contains(&words[0].as_str()))
            && arguments.all(|word| word.starts_with('-'))
    };
    let substituted =
        ["(curl", "(wget", "`curl", "`wget"].iter().any(|start| packed.contains(start));
    commands.iter().any(is_download)
        && (packed.contains('|') && commands.iter().any(runs_its_input)
            || substituted && commands.iter().any(is_shell))
}
