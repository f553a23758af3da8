//! grep and ripgrep, which open files that the line does not name.

use super::options::{self, Harmless};
use super::paths::{Place, Reach, check_pattern};
use super::{Call, Reason};

const GREP: Harmless = Harmless {
    letters: "#aA=bB=cC=e=Ef<FGhHiIlLm=noPqrRsTvwxzZ",
    words: "after-context= basic-regexp before-context= binary-files= byte-offset color? colour? \
            context= count dereference-recursive exclude= exclude-dir= extended-regexp file< \
            files-with-matches files-without-match fixed-strings ignore-case include= \
            invert-match line-buffered line-number line-regexp max-count= no-filename \
            no-group-separator no-messages null only-matching perl-regexp quiet recursive \
            regexp= silent text with-filename word-regexp",
};

const RIPGREP: Harmless = Harmless {
    letters: "0aA=bB=cC=d=e=f<Fg=HiIj=lm=M=nNopPqr=sSt=T=uUvwx",
    words: "after-context= before-context= byte-offset case-sensitive color= column context= \
            count count-matches crlf file< files files-with-matches files-without-match \
            fixed-strings glob= heading hidden iglob= ignore-case invert-match json line-number \
            line-regexp max-columns= max-columns-preview max-count= max-depth= max-filesize= \
            multiline multiline-dotall no-config no-filename no-heading no-ignore no-ignore-vcs \
            no-line-number no-messages null only-matching passthru pcre2 pretty quiet regexp= \
            replace= smart-case sort= sortr= stats text threads= trim type= type-list type-not= \
            unrestricted version vimgrep with-filename word-regexp",
};

pub fn grep(program: &str, arguments: &[String], place: &Place) -> Result<Call, Reason> {
    let mut parsed = options::parse(program, &[GREP], arguments, place)?;
    let files = parsed.files_after_script("e f regexp file");
    let mut paths = place.check_all(files)?;
    if parsed.has("r R recursive dereference-recursive") {
        if files.is_empty() {
            paths.push(place.cwd.to_owned());
        }
        parsed.values("include").try_for_each(check_pattern)?;
        // After an `--exclude`, files that fit no pattern at all are searched too.
        let narrows = !parsed.has("exclude")
            && !parsed.values("include").any(|only| only.contains(['[', '/']));
        let reach = Reach {
            follows_links: parsed.has("R dereference-recursive"),
            only: parsed.values("include").filter(|_| narrows).collect(),
            skipped_folders: parsed
                .values("exclude-dir")
                .filter(|name| !name.contains(['[', '\\']))
                .chain([".git"])
                .collect(),
        };
        paths.iter().try_for_each(|path| place.check_beneath(path, &reach))?;
        parsed.options.push("--exclude-dir=.git".into());
    }
    Ok(Call::Plain(parsed.arguments()))
}

pub fn ripgrep(arguments: &[String], piped: bool, place: &Place) -> Result<Call, Reason> {
    let parsed = options::parse("rg", &[RIPGREP], arguments, place)?;
    let files = parsed.files_after_script("e f regexp file files");
    let paths = place.check_all(files)?;
    let searches_folders =
        paths.iter().any(|path| place.is_folder(path)) || files.is_empty() && !piped;
    if !searches_folders || parsed.has("files type-list version") {
        return Ok(Call::Plain(parsed.arguments()));
    }
    if parsed.has("u unrestricted hidden no-ignore no-ignore-vcs") {
        return Err("it searches hidden or ignored files, where secrets are kept".into());
    }
    parsed.values("g glob iglob").try_for_each(check_pattern)?;
    // Globs and types can bring back files that ripgrep would skip.
    let mut listing = vec!["--files".to_owned(), "--null".to_owned()];
    for (name, value) in parsed.uses("g glob iglob t type") {
        if value.starts_with('=') {
            return Err(format!("versions of `rg` read `-{name}{value}` differently"));
        }
        let dashes = if name.len() == 1 { "-" } else { "--" };
        listing.extend([format!("{dashes}{name}"), value.to_owned()]);
    }
    listing.push("--".into());
    listing.extend_from_slice(files);
    let cwd = place.cwd.to_owned();
    Ok(Call::Ripgrep { options: parsed.options, operands: parsed.operands, listing, cwd })
}
