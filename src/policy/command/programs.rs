//! The programs that may run directly, and the options with which they only read.

use super::options::{self, Harmless, Parsed};
use super::paths::{Place, Reach};
use super::{Call, Reason, find, git, search, sed};

/// What a program's operands are.
#[derive(Clone, Copy)]
enum Operands {
    Files,
    /// A second file would be written.
    OneFile,
    Text,
    /// Folders among them are read through.
    Compared,
    DateFormat,
    ProgramNames,
    SedScript,
    JqFilter,
}

fn known(program: &str) -> Option<(Operands, Harmless)> {
    let (operands, letters, words) = match program {
        "ls" => (
            Operands::Files,
            "1aAbBcCdfFgGhiklmnNopqQrRsStuUvxX",
            "all almost-all classify color? directory full-time group-directories-first hide= \
             human-readable ignore= inode recursive reverse size sort= time= time-style=",
        ),
        "cat" => (
            Operands::Files,
            "AbeEnstTuv",
            "number number-nonblank show-all show-ends show-nonprinting show-tabs squeeze-blank",
        ),
        "head" | "tail" => (Operands::Files, "#c=n=qv", "bytes= lines= quiet silent verbose"),
        "wc" => (Operands::Files, "clLmw", "bytes chars lines max-line-length words"),
        "sort" => (
            Operands::Files,
            "bcCdfghik=MnrRst=uVz",
            "check dictionary-order field-separator= general-numeric-sort human-numeric-sort \
             ignore-case ignore-leading-blanks key= numeric-sort reverse stable unique \
             version-sort zero-terminated",
        ),
        "uniq" => (
            Operands::OneFile,
            "cdf=is=uw=",
            "check-chars= count ignore-case repeated skip-chars= skip-fields= unique",
        ),
        "cut" => (
            Operands::Files,
            "b=c=d=f=s",
            "bytes= characters= complement delimiter= fields= only-delimited output-delimiter=",
        ),
        "nl" => (Operands::Files, "b=i=n=s=v=w=", "body-numbering= number-width="),
        "tac" | "rev" | "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" | "cksum" => {
            (Operands::Files, "", "")
        }
        "paste" => (Operands::Files, "d=s", "delimiters= serial"),
        "comm" => (Operands::Files, "123", ""),
        "cmp" => (Operands::Files, "bls", "quiet silent"),
        "column" => (Operands::Files, "s=tx", "table"),
        "fold" => (Operands::Files, "bsw=", "spaces width="),
        "od" => (Operands::Files, "A=bcdj=N=t=vx", ""),
        "hexdump" => (Operands::Files, "Ccn=s=v", ""),
        "stat" => (Operands::Files, "c=L", "dereference format= printf= terse"),
        "file" => (Operands::Files, "bi", "brief mime mime-encoding mime-type"),
        "du" => (
            Operands::Files,
            "abcd=hkmsx",
            "all apparent-size exclude= human-readable max-depth= summarize total",
        ),
        "tree" => (
            Operands::Files,
            "aCdDfFhiI=L=npP=rst",
            "charset= dirsfirst du filelimit= gitignore noreport prune",
        ),
        "realpath" | "readlink" => (Operands::Files, "efm", ""),
        "diff" => (
            Operands::Compared,
            "abBcC=iNpqrsuU=wx=y",
            "brief color? exclude= ignore-all-space ignore-blank-lines ignore-case \
             ignore-space-change new-file recursive side-by-side strip-trailing-cr \
             suppress-common-lines unified?",
        ),
        "tr" => (Operands::Text, "cCds", "complement delete squeeze-repeats"),
        "basename" => (Operands::Text, "as=", ""),
        "dirname" | "printf" | "true" | "false" => (Operands::Text, "", ""),
        "pwd" => (Operands::Text, "LP", ""),
        "date" => (Operands::DateFormat, "I?Ru", "iso-8601? utc"),
        "which" => (Operands::ProgramNames, "a", ""),
        "sed" => (Operands::SedScript, "e=Enr", "expression= quiet regexp-extended silent"),
        "jq" => (
            Operands::JqFilter,
            "aceCjMnrRsS",
            "compact-output exit-status raw-output slurp sort-keys tab",
        ),
        _ => return None,
    };
    Some((operands, Harmless { letters, words }))
}

/// `None` when the program is not one of ours. `piped` says that a pipe feeds it.
pub fn judge(
    program: &str,
    arguments: &[String],
    piped: bool,
    place: &Place,
) -> Option<Result<Call, Reason>> {
    let as_written = |()| Call::Plain(arguments.to_vec());
    Some(match program {
        "echo" => Ok(as_written(())),
        "test" | "[" => file_test(program, arguments, place).map(as_written),
        "find" => find::check(arguments, place).map(as_written),
        "git" => git::judge(arguments, place),
        "grep" | "egrep" | "fgrep" => search::grep(program, arguments, place),
        "rg" => search::ripgrep(arguments, piped, place),
        _ => {
            let (operands, harmless) = known(program)?;
            options::parse(program, &[harmless], arguments, place).and_then(|parsed| {
                check_operands(program, operands, &parsed, place)?;
                Ok(Call::Plain(parsed.arguments()))
            })
        }
    })
}

fn check_operands(
    program: &str,
    kind: Operands,
    parsed: &Parsed,
    place: &Place,
) -> Result<(), Reason> {
    let operands = parsed.operands.as_slice();
    let require = |holds: bool, fault: &str| {
        holds.then_some(()).ok_or_else(|| format!("`{program}` {fault}"))
    };
    if program == "tree" {
        // tree takes a value from the next argument even in the middle of a bundle.
        let is_clear = |option: &String| {
            let letters = option.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
            letters.is_none_or(|letters| {
                letters.find(['I', 'L', 'P']).is_none_or(|at| at + 1 == letters.len())
            })
        };
        require(parsed.options.iter().all(is_clear), "has a value attached to an option")?;
    }
    let files = match kind {
        Operands::Text => &[],
        Operands::Files | Operands::Compared => operands,
        Operands::OneFile => {
            require(operands.len() < 2, "writes to its second operand")?;
            operands
        }
        Operands::DateFormat => {
            return require(
                operands.iter().all(|text| text.starts_with('+')),
                "would set the clock",
            );
        }
        Operands::ProgramNames => {
            return require(!operands.iter().any(|name| name.contains('/')), "is given a path");
        }
        Operands::SedScript => {
            let first =
                operands.first().map(String::as_str).filter(|_| !parsed.has("e expression"));
            let mut scripts = parsed.values("e expression").chain(first);
            require(scripts.all(sed::only_prints), "has a script that may do more than print")?;
            parsed.files_after_script("e expression")
        }
        Operands::JqFilter => {
            let filter = operands.first().map_or("", String::as_str);
            let reaches_out = ["import", "include", "modulemeta", "env", "ENV"];
            let mut words =
                filter.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '.');
            let reaches = words
                .any(|word| reaches_out.iter().any(|name| word.split('.').next() == Some(name)));
            require(!reaches, "has a filter that reads more than its input")?;
            parsed.files_after_script("")
        }
    };
    let paths = place.check_all(files)?;
    if matches!(kind, Operands::Compared) {
        let reach = Reach { follows_links: true, ..Reach::default() };
        paths.iter().try_for_each(|path| place.check_beneath(path, &reach))?;
    }
    Ok(())
}

fn file_test(program: &str, arguments: &[String], place: &Place) -> Result<(), Reason> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match (program, words.as_slice()) {
        ("test", [test, path] | ["!", test, path])
        | ("[", [test, path, "]"] | ["!", test, path, "]"])
            if ["-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L"].contains(test) =>
        {
            place.check(path).map(drop)
        }
        _ => Err(format!("`{program}` does more than test one file")),
    }
}
