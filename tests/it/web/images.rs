use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

/// One pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

fn gallery() -> Host {
    Host::start(|_| {
        response("200 OK", "content-type: image/png\r\n", STANDARD.decode(PNG).unwrap())
    })
}

fn pictures_in(request: &Value) -> usize {
    request.to_string().matches(PNG).count()
}

#[test]
fn a_tools_image_reaches_every_dialect_and_survives_a_restart() {
    let gallery = gallery();
    for dialect in Dialect::ALL {
        let fetch = Turn::call("web_fetch", json!({"url": gallery.url("/dot.png")}));
        let model =
            ModelServer::start(dialect, vec![fetch, Turn::text("A dot."), Turn::text("Yes.")]);
        let project = project().with_env(model.env());
        rule(&project, "allow", "web_fetch", &gallery);
        project.run(&["see the picture", "--http-tools", "--json"]).exits(0).never_says(PNG);
        project.run(&["still a dot?", "--continue", "--http-tools"]).exits(0);
        assert_eq!(
            Vec::from_iter(model.requests().iter().map(pictures_in)),
            [0, 1, 1],
            "{dialect:?}"
        );
    }
}

#[test]
fn old_images_are_dropped_before_a_request_holds_too_many() {
    let gallery = gallery();
    let fetch = |n| Turn::call("web_fetch", json!({"url": gallery.url(&format!("/{n}.png"))}));
    let model = ModelServer::start(
        Dialect::Anthropic,
        (0..18).map(fetch).chain([Turn::text("Dots.")]).collect(),
    );
    let project = project().with_env(model.env());
    rule(&project, "allow", "web_fetch", &gallery);
    project.run(&["see the pictures", "--http-tools"]).exits(0);
    let requests = model.requests();
    assert_eq!(Vec::from_iter(requests[15..].iter().map(pictures_in)), [15, 16, 4, 5]);
    holds(&requests[18].to_string(), &["an image was dropped"]);
}

#[test]
fn the_flag_attaches_images_to_a_task_or_a_chat_and_refuses_bad_ones() {
    let model = ModelServer::start(Dialect::Responses, vec![Turn::text("Dots."); 2]);
    let project = project().with_env(model.env());
    project.write("my shot.png", STANDARD.decode(PNG).unwrap());
    project.run(&["compare these", "--image", "README"]).exits(2).says("not a PNG");
    project.run(&["compare these", "--image", "gone.png"]).exits(2).says("gone.png cannot be");
    project.run(&["--image", "my shot.png", "compare these", "--image=my shot.png"]).exits(0);
    project.run_with_input(&["chat", "--image", "my shot.png"], "what is it?\n").exits(0);
    assert_eq!(Vec::from_iter(model.requests().iter().map(pictures_in)), [2, 1]);
}
