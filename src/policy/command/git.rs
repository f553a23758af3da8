//! The git commands that only ask questions.

use std::path::PathBuf;

use super::files::Kind;
use super::options::{self, Harmless, Parsed};
use super::paths::{Place, check_pattern};
use super::{Call, Reason, repository};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitCall {
    pub work_tree: PathBuf,
    pub cwd: PathBuf,
    /// Such as `log`, or `stash list`.
    pub subcommand: String,
    pub options: Vec<String>,
    /// Revisions and paths, with the `--` between them if there was one.
    pub operands: Vec<String>,
    pub names_paths: bool,
    /// It prints from whichever files git picks, among which secrets must be left out.
    pub shows_contents: bool,
}

const DIFF: Harmless = Harmless {
    letters: "abC?G=M?pRsS=uU?wWz",
    words: "abbrev? cached check color? color-moved? color-words? compact-summary diff-filter= \
            dirstat? exit-code find-copies? find-renames? full-index function-context histogram \
            ignore-all-space ignore-blank-lines ignore-cr-at-eol ignore-space-at-eol \
            ignore-space-change merge-base minimal name-only name-status no-color no-ext-diff \
            no-patch no-prefix no-renames no-textconv numstat patch patience pickaxe-regex quiet \
            raw shortstat staged stat? summary text unified? word-diff?",
};
const HISTORY: Harmless = Harmless {
    letters: "#EFin=P",
    words: "abbrev-commit after= all all-match ancestry-path author= before= branches? \
            cherry-pick committer= count date= date-order decorate? first-parent follow format? \
            full-history graph grep= invert-grep left-right max-count= merges no-decorate \
            no-merges no-notes no-walk oneline parents pretty? regexp-ignore-case relative-date \
            remotes? reverse simplify-by-decoration since= skip= source tags? topo-order until=",
};
const REFS: Harmless = Harmless {
    letters: "il",
    words: "color? contains? format= ignore-case list merged? no-color no-contains? no-merged? \
            points-at= sort=",
};

fn harmless(subcommand: &str) -> Option<Vec<Harmless>> {
    let own = |letters, words| Harmless { letters, words };
    Some(match subcommand {
        "diff" => vec![DIFF],
        "log" => vec![own("L=", ""), HISTORY, DIFF],
        "show" => vec![HISTORY, DIFF],
        "cat-file" => vec![own("epst", "")],
        "rev-list" | "stash list" | "reflog show" => vec![HISTORY],
        "shortlog" => vec![own("ens", "email numbered summary"), HISTORY],
        "status" => vec![own(
            "bsu?z",
            "ahead-behind branch ignored? long no-renames porcelain? short show-stash untracked-files?",
        )],
        "blame" => vec![own(
            "bcC?efL=lM?npstw",
            "abbrev? date= line-porcelain porcelain root show-email show-name show-number",
        )],
        "grep" => vec![own(
            "#aA=B=cC=e=EFGhHiIlLnopPqvwWz",
            "after-context= before-context= break cached color? context= count extended-regexp \
             files-with-matches files-without-match fixed-strings full-name heading ignore-case \
             invert-match line-number max-count= max-depth= name-only no-color only-matching \
             perl-regexp quiet show-function word-regexp",
        )],
        "ls-files" => vec![own(
            "cdimostuvz",
            "cached deleted directory eol error-unmatch exclude= exclude-standard full-name \
             ignored modified others stage unmerged",
        )],
        "ls-tree" => vec![own("dlrtz", "abbrev? full-name long name-only")],
        "rev-parse" => vec![own(
            "q",
            "abbrev-ref? absolute-git-dir git-common-dir git-dir is-bare-repository \
             is-inside-work-tree is-shallow-repository quiet short? show-cdup show-prefix \
             show-toplevel symbolic-full-name verify",
        )],
        "branch" => vec![own("arv", "all remotes show-current verbose"), REFS],
        "tag" => vec![own("n?", ""), REFS],
        "for-each-ref" => vec![own("", "count="), REFS],
        "show-ref" => vec![own("dqs", "dereference hash? head heads quiet tags verify")],
        "describe" => vec![own("", "abbrev? all always contains exact-match long match= tags")],
        "merge-base" => vec![own("a", "all fork-point is-ancestor")],
        "check-ignore" => vec![own("nqv", "non-matching quiet verbose")],
        "remote" => vec![own("v", "verbose")],
        "worktree list" => vec![own("v", "porcelain")],
        "version" => vec![],
        _ => return None,
    })
}

pub fn judge(arguments: &[String], place: &Place) -> Result<Call, Reason> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (subcommand, taken) = match words.as_slice() {
        ["--no-pager" | "-P" | "--no-optional-locks", ..] if words.len() < 256 => {
            return judge(&arguments[1..], place);
        }
        ["-C", folder, ..] if words.len() < 256 => {
            return judge(&arguments[2..], &Place { cwd: &place.check(folder)?, ..*place });
        }
        ["--version"] => ("version".to_owned(), 1),
        [first @ ("stash" | "worktree"), "list", ..] => (format!("{first} list"), 2),
        ["reflog", "show", ..] => ("reflog show".to_owned(), 2),
        ["reflog", rest @ ..] if rest.first().is_none_or(|word| word.starts_with('-')) => {
            ("reflog show".to_owned(), 1)
        }
        [first, ..] if !first.contains(' ') => ((*first).to_owned(), 1),
        _ => return Err("`git` has no known subcommand".into()),
    };
    let name = format!("git {subcommand}");
    let lists =
        harmless(&subcommand).ok_or_else(|| format!("`{name}` is not known to be read-only"))?;
    let parsed = options::parse(&name, &lists, &arguments[taken..], place)?;
    let changes_refs = match subcommand.as_str() {
        "branch" | "tag" => !parsed.has("l list contains no-contains merged no-merged points-at"),
        other => other == "remote",
    };
    if changes_refs && !parsed.operands.is_empty() {
        return Err(format!("`{name}` with a name may change the repository"));
    }
    if parsed
        .values("format pretty sort")
        .any(|format| format.contains("%G") || format.contains("signature"))
    {
        return Err("checking signatures starts another program".into());
    }
    let work_tree = repository::work_tree(place)?;
    let named =
        if subcommand == "grep" { parsed.files_after_script("e") } else { &parsed.operands };
    let mut kinds = Vec::new();
    for operand in named {
        kinds.push(check_operand(operand, &Place { cwd: &work_tree, ..*place }, place)?);
    }
    for range in parsed.values("L").filter(|_| subcommand == "log") {
        for (colon, _) in range.match_indices(':') {
            place.check(&range[colon + 1..])?;
        }
    }
    let dashes = parsed.before_dashes.filter(|&at| at < parsed.operands.len());
    let names_paths = dashes.is_some()
        || kinds.iter().any(Option::is_some)
        || named.iter().any(|operand| operand.contains('*'));
    let shows_contents =
        shows_contents(&subcommand, &parsed, kinds.last() == Some(&Some(Kind::File)))?;
    let Parsed { options, mut operands, .. } = parsed;
    if let Some(at) = dashes {
        operands.insert(at, "--".into());
    }
    let cwd = place.cwd.to_owned();
    Ok(Call::Git(GitCall {
        work_tree,
        cwd,
        subcommand,
        options,
        operands,
        names_paths,
        shows_contents,
    }))
}

/// An operand is a revision, a path, or `revision:path`. Returns what it is on disk, if anything.
fn check_operand(operand: &str, top: &Place, place: &Place) -> Result<Option<Kind>, Reason> {
    if [":!", ":^", ":(exclude)"].iter().any(|start| operand.starts_with(start)) {
        return Ok(None);
    }
    if operand.starts_with(":(") {
        return Err(format!("the pathspec `{operand}` cannot be followed"));
    }
    check_pattern(operand)?;
    for (colon, _) in operand.match_indices(':') {
        let path = &operand[colon + 1..];
        let base = if path.starts_with("./") || path.starts_with("../") { place } else { top };
        base.check(path)?;
    }
    Ok(place.files.kind(&place.check(operand)?))
}

fn shows_contents(subcommand: &str, parsed: &Parsed, ends_in_file: bool) -> Result<bool, Reason> {
    let asks_for_lines =
        parsed.has("p u U W patch unified function-context check word-diff color-words");
    let summarises =
        parsed.has("name-only name-status raw summary s no-patch stat numstat shortstat dirstat");
    let shows_lines = match subcommand {
        "diff" | "show" => asks_for_lines || !summarises,
        "log" => asks_for_lines && !parsed.has("L"),
        other => other == "grep",
    };
    match (shows_lines, parsed.has("follow")) {
        // `--follow` admits one path and no exclusions beside it.
        (true, true) if ends_in_file => Ok(false),
        (true, true) => Err("`--follow` is not given one existing file".into()),
        _ => Ok(shows_lines),
    }
}
