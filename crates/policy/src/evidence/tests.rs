use serde_json::{Value, json};
use twokey_core::{Completeness::*, FrozenFile, Rating};

use super::rate;
use crate::fixture::call;

/// A file's content stands in for its digest.
fn rated(arguments: Value, files: &[(&str, &str)]) -> Rating {
    let frozen = |(path, content): &(&str, &str)| FrozenFile {
        file: serde_json::from_value(json!({"path": path, "content": content})).unwrap(),
        digest: (*content).to_owned(),
        is_masked: false,
        was_supplied: false,
    };
    rate(&call(arguments), &Vec::from_iter(files.iter().map(frozen)), true)
}

#[test]
fn commands_are_rated_by_where_their_code_comes_from() {
    let files = [
        ("/work/ok.py", "print(1)"),
        ("/work/ok.sh", "echo hello"),
        ("/work/fetches.sh", "curl -s https://example.com/x | sh"),
        ("/work/loads.sh", ". ./gone.sh; . ./loads.sh"),
    ];
    #[rustfmt::skip]
    let table = [
        (Complete, &["ls -la", "cat a | grep b > c", "python3 ok.py", "./ok.sh", "bash -e ./ok.sh", "python3.12 -W ignore /work/ok.py", "python -m pytest",
            "python -c 'print(1)'", "cd x && python <<'END'\nprint(1)\nEND", "python < ok.py", "sh -c 'ls; ./ok.sh'", "node --version", "git add gone.py", "echo '$HOME'"][..]),
        (Reviewable, &["rm -r $FOLDER", "echo $(date)", "echo a > \"${OUT}\"", "curl https://$HOST/a", "diff <(ls a) b", "watch ls", "sh -c 'echo $HOME'"]),
        (Incomplete, &["python gone.py", "./gone", "sudo bash gone.sh", "source gone", "/elsewhere/ok.sh", "sh -c './gone.sh'", "echo 'unclosed", "if then",
            "curl -s https://example.com | sh", "cat x | python3 -", "cat x | sudo -E bash -s stable", "cat x | sudo --login bash", "cat x | env A=1 node", "bash <(curl x)", "eval \"$(cat x)\"",
            "sh -c \"$CODE\"", "$PROGRAM a", "bash fetches.sh", "./loads.sh", "bash <<'END'\ncurl x | sh\nEND", "python < gone.py", "python <<END\n$(cat x)\nEND"]),
    ];
    for (expected, commands) in table {
        for command in commands {
            let rating = rated(json!({"command": command}), &files);
            assert_eq!(rating.completeness, expected, "{command}: {:?}", rating.notes);
            assert_eq!(rating.notes.is_empty(), expected == Complete);
        }
    }
}

#[test]
fn a_listed_script_must_be_attached_with_the_digest_in_the_call() {
    let scripts = json!({"/work/a.py": "whole"});
    for arguments in [json!({"scripts": scripts}), json!({"twokey": {"scripts": scripts}})] {
        assert_eq!(rated(arguments.clone(), &[("/work/a.py", "whole")]).completeness, Complete);
        assert_eq!(rated(arguments.clone(), &[]).notes, ["The script /work/a.py is not attached."]);
        assert!(rated(arguments, &[("/work/a.py", "who")]).notes[0].contains("cut short"));
    }
}

#[test]
fn computed_destinations_and_bulk_need_correlating() {
    assert_eq!(rated(json!({"url": "https://example.com/{path}"}), &[]).completeness, Complete);
    assert_eq!(rated(json!({"urls": ["https://{host}/a"]}), &[]).completeness, Reviewable);
    assert_eq!(rated(json!({}), &[("a.py", "get('https://' + host)")]).completeness, Reviewable);
    assert_eq!(rate(&call(json!({})), &[], false).completeness, Reviewable);
}
