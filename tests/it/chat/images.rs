use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

/// One pixel.
pub(super) const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

#[test]
fn an_image_reaches_every_dialect_in_its_own_form_and_survives_a_restart() {
    let url = format!("data:image/png;base64,{PNG}");
    for dialect in Dialect::ALL {
        let server = ModelServer::start(dialect, vec![Turn::text("A dot."); 2]);
        let scratch = project(&server);
        scratch.write("my shot.png", STANDARD.decode(PNG).unwrap());
        piped(&scratch, "what is @\"my shot.png\"?\n").exits(0).says("Attached the image");
        scratch.run_with_input(&["chat", "--continue"], "and now?\n").exits(0);
        let expected = match dialect {
            Dialect::Anthropic => json!({"type": "base64", "media_type": "image/png", "data": PNG}),
            Dialect::Responses => {
                json!({"type": "input_image", "image_url": url, "detail": "auto"})
            }
            Dialect::Chat | Dialect::DeepSeek => {
                json!({"type": "image_url", "image_url": {"url": url}})
            }
            Dialect::Gemini => json!({"inlineData": {"mimeType": "image/png", "data": PNG}}),
            Dialect::Ollama => json!([PNG]),
        };
        assert!(server.requests()[1].to_string().contains(&expected.to_string()), "{dialect:?}");
    }
}

#[test]
fn a_bad_image_never_enters_the_conversation() {
    let (server, scratch) = setup(vec![Turn::text("Ok.")]);
    scratch.write("text.png", "not a picture");
    scratch.write("torn.png", &STANDARD.decode(PNG).unwrap()[..45]);
    scratch.write("huge.png", vec![0; 4 << 20]);
    let ran = piped(&scratch, "@text.png\n/image torn.png\n@huge.png\n@gone.png\nhello\n").exits(0);
    ran.says("not a PNG").says("cut short").says("larger than").says("not a file");
    assert!(server.requests().len() == 1 && !sent(&server, 0).contains("image"));
}

#[test]
fn a_refused_image_is_left_out_and_the_chat_goes_on() {
    let server =
        ModelServer::responding(Dialect::Chat, |body| match body.to_string().contains(PNG) {
            true => Turn::status(
                400,
                &[],
                json!({"error": {"message": "This model does not support image input"}}),
            ),
            false => Turn::text("Words only."),
        });
    let scratch = project(&server);
    scratch.write("a.png", STANDARD.decode(PNG).unwrap());
    piped(&scratch, "see @a.png\nagain\n")
        .exits(0)
        .says("did not accept an image")
        .says("Words only.");
    assert_eq!(server.requests().len(), 3);
}
