//! Files, history, the graph and the inbox.

use super::*;
use crate::support::cast::cast;
use crate::support::model::Turn;

#[tokio::test]
async fn a_saved_file_keeps_its_encoding_loses_nobodys_edit_and_can_be_reverted() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let project = Scratch::repository(&[("blob.bin", "\0\0\0\u{1}\0")]);
    project.write("año.txt", utf16("\u{feff}uno\r\n"));
    let on_disk = || std::fs::read(project.root.join("año.txt")).unwrap();
    let served = Served::start(&project, &[]);
    let file = served.get("file?path=año.txt").await.is(200);
    assert_eq!(file["content"], "uno\r\n");
    let save = |content: &str, hash: &Value| {
        let body = json!({"path": "año.txt", "content": content, "hash": hash});
        answer(served.request(Method::PUT, "file").json(&body))
    };
    save("uno\ndos\n", &file["hash"]).await.is(200);
    assert_eq!(on_disk(), utf16("\u{feff}uno\r\ndos\r\n"));
    save("stale\n", &file["hash"]).await.refuses(409, "has changed");
    save("new\n", &Value::Null).await.refuses(409, "exists already");
    assert!(
        served.get("search?query=dos").await.is(200)["report"]
            .as_str()
            .unwrap()
            .contains("año.txt")
    );

    let step = format!("steps/{}", served.get("steps").await.is(200)["steps"][0]["id"]);
    assert!(
        served.get(&format!("{step}/diff")).await.is(200)["diff"]
            .as_str()
            .unwrap()
            .contains("+dos")
    );
    served.post(&format!("{step}/revert"), json!({})).await.is(200);
    assert_eq!(on_disk(), utf16("\u{feff}uno\r\n"));
    project.run(&["permissions", "deny", "write_file", "*.txt"]).exits(0);
    save("dos\n", &file["hash"]).await.refuses(403, "forbids");
    served.get("file?path=blob.bin").await.refuses(409, "not text");
    served.get("file?path=absent").await.refuses(404, "does not exist");
    served.get("steps/x/diff").await.is(400);
}

#[tokio::test]
async fn the_graph_tells_which_file_imports_which() {
    let files =
        [("a.py", "import b\nimport os\n"), ("b.py", "x = 1\n"), ("tests/test_a.py", "import a\n")];
    let project = Scratch::new(&files);
    let graph = Served::start(&project, &[]).get("graph").await.is(200);
    let file = |path, is_source| json!({"path": path, "is_source": is_source});
    let files = [file("a.py", true), file("b.py", true), file("tests/test_a.py", false)];
    assert_eq!(graph, json!({"files": files, "imports": [[0, 1], [2, 0]], "incomplete": false}));
}

#[tokio::test]
async fn a_memory_is_accepted_only_as_it_was_shown() {
    let model =
        cast(vec![("learn", vec![Turn::call("remember", json!({"text": "Prices are in cents"}))])]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    served.ended(&served.submit(json!({"task": "learn"})).await).await;
    let item = served.get("inbox").await.is(200)["items"][0].clone();
    let path = format!("inbox/{}", item["id"]);
    served.post(&path, json!({"approve": true, "hash": "other"})).await.refuses(409, "has changed");
    project.run(&["memory", "search", "cents"]).never_says("Prices");
    served.post(&path, json!({"approve": true, "hash": item["hash"]})).await.is(200);
    project.run(&["memory", "search", "cents"]).says("Prices");
    assert_eq!(served.get("inbox").await.is(200)["items"], json!([]));
}
