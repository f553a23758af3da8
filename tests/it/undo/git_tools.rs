use super::*;

#[test]
fn status_and_diff_show_all_uncommitted_work() {
    let scratch = Scratch::repository(&[("a", "old\n"), ("sub/b", "old\n"), ("gone", "old\n")]);
    scratch.tool("git_diff", json!({})).exits(0).says("no changes");
    by_hand(
        &scratch,
        "echo staged > a; git add a; echo unstaged > sub/b; echo fresh > sub/c; rm gone",
    );
    let git = picture(&scratch.root.join(".git"));
    let status = scratch.tool("git_status", json!({"directorio": "."})).exits(0).stdout;
    assert_eq!(status, "## main\nM  a\n D gone\n M sub/b\n?? sub/c\n");
    scratch.tool("git_diff", json!({})).says("+staged").says("+unstaged").says("+fresh");
    scratch
        .tool("git_diff", json!({"path": "sub"}))
        .says("+unstaged")
        .says("+fresh")
        .never_says("+staged");
    scratch.tool("git_diff", json!({"archivo": "a"})).says("-old\n+staged").never_says("sub/");
    scratch.tool("git_diff", json!({"path": "../other"})).exits(1).says("outside the project");
    assert!(picture(&scratch.root.join(".git")) == git);
}

#[test]
fn secrets_are_not_shown_and_no_program_of_the_repository_starts() {
    let scratch = Scratch::repository(&[(".env", "A=first\n"), ("a", "old\n")]);
    by_hand(
        &scratch,
        "echo A=second > .env; echo new > a; echo '* filter=x diff=x' > .gitattributes
        for key in core.fsmonitor diff.external diff.x.textconv filter.x.clean; do
            git config $key 'touch ../ran'
        done",
    );
    for tool in ["git_status", "git_diff"] {
        scratch.tool(tool, json!({})).exits(0).says("1 secret").never_says(".env").never_says("A=");
    }
    assert!(!scratch.root.join("../ran").exists());
}

#[test]
fn only_the_projects_own_repository_is_read() {
    let (other, scratch) = (Scratch::repository(&[("private", "theirs\n")]), Scratch::new(&[]));
    scratch.tool("git_status", json!({})).exits(1).says("not in a git repository");
    scratch.write(".git", format!("gitdir: {}/.git\n", other.root.display()));
    scratch.tool("git_diff", json!({})).exits(1).says("does not point back");

    by_hand(
        &scratch,
        &format!("rm .git; git -C {:?} worktree add -q \"$PWD\" -b side", other.root),
    );
    scratch.tool("git_status", json!({})).exits(0).says("## side\nno changes");

    let scratch = Scratch::repository(&[]);
    scratch.git(&["config", "core.worktree", other.root.to_str().unwrap()]);
    scratch.tool("git_diff", json!({})).never_says("theirs");
}

#[test]
fn a_submodules_edit_is_shown_and_its_secret_is_not() {
    let inner = Scratch::repository(&[("lib.py", "old\n"), (".env", "A=old\n")]);
    let scratch = Scratch::repository(&[]);
    let source = inner.root.to_str().unwrap();
    scratch.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", source, "sub"]);
    scratch.git(&["commit", "-qm", "Add it"]);
    scratch.tool("git_status", json!({})).says("no changes");
    by_hand(&scratch, "echo new > sub/lib.py; echo A=new > sub/.env");
    scratch.tool("git_status", json!({})).says(" M sub/lib.py").never_says(".env");
    by_hand(
        &scratch,
        "cd sub; echo '* filter=x' > .gitattributes; git config filter.x.clean 'touch ../../ran'",
    );
    scratch.run(&["sandbox", "explain", "--", "git status --short"]).says("direct");
    scratch.tool("run_command", json!({"command": "git status --short"})).says(" m sub");
    scratch.tool("run_command", json!({"command": "git diff"})).says("-dirty");
    assert!(!scratch.root.join("../ran").exists());
    for arguments in [json!({}), json!({"path": "sub/lib.py"})] {
        scratch.tool("git_diff", arguments).says("+++ b/sub/lib.py").says("+new").never_says("A=");
    }
}

#[test]
fn an_lfs_file_is_modified_only_when_its_content_is() {
    use sha2::{Digest, Sha256};

    let hash = snapcontext::testing::platform::hex(&Sha256::digest("content"));
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 7\n");
    let scratch =
        Scratch::repository(&[("a.bin", &pointer), (".gitattributes", "*.bin filter=lfs\n")]);
    // Git compares sizes first, and git-lfs leaves that of the content in the index.
    scratch.write("../pointer", &pointer);
    by_hand(
        &scratch,
        "printf content > a.bin; git -c filter.lfs.clean='cat ../pointer' add --renormalize .
        git config filter.lfs.process 'touch ../ran'",
    );
    for (content, is_changed) in [("content", false), ("CONTENT", true)] {
        scratch.write("a.bin", content);
        let status = scratch.tool("run_command", json!({"command": "git status --short"}));
        assert_eq!(status.exits(0).stdout.contains("a.bin"), is_changed);
        assert!(!scratch.root.join("../ran").exists());
        for tool in ["git_status", "git_diff"] {
            assert_eq!(scratch.tool(tool, json!({})).exits(0).stdout.contains("a.bin"), is_changed);
        }
    }
}
