//! One scripted answer.

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) thinks_twice: bool,
    /// Names and the JSON text of their arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) ending: Ending,
    pub(super) delivery: Delivery,
    pub(super) verbatim: Option<Verbatim>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Finished,
    OutputLimit,
    Refusal,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Delivery {
    #[default]
    Events,
    Pieces(usize, u64),
    AfterKeepAlives(u32),
    Cut,
    Stall,
}

#[derive(Clone, Debug)]
pub(super) struct Verbatim {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Turn {
    pub fn text(text: &str) -> Self {
        Self { text: text.into(), reasoning: "Weighing the options.".into(), ..Self::default() }
    }

    /// `arguments` is a JSON value, or any text where the dialect can carry a malformed call.
    pub fn call(name: &str, arguments: impl ToString) -> Self {
        Self { calls: vec![(name.into(), arguments.to_string())], ..Self::text("") }
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments.to_string()));
        Self { calls: calls.collect(), ..Self::text("") }
    }

    /// This very response. With status 200, `body` stands for the stream.
    pub fn status(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Self {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let verbatim = Verbatim { status, headers: headers.collect(), body: body.to_string() };
        Self { verbatim: Some(verbatim), ..Self::default() }
    }

    /// Text before the calls.
    pub fn saying(self, text: &str) -> Self {
        Self { text: text.into(), ..self }
    }

    pub fn thinking(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Claude thinks again after its text, blank or not.
    pub fn thinking_twice(self) -> Self {
        Self { thinks_twice: true, ..self }
    }

    pub fn at_output_limit(self) -> Self {
        Self { ending: Ending::OutputLimit, ..self }
    }

    /// Ends with the provider's safety stop. Ollama has none.
    pub fn refused(self) -> Self {
        Self { ending: Ending::Refusal, ..self }
    }

    /// The connection closes part of the way through, inside the last call if there is one.
    pub fn cut(self) -> Self {
        Self { delivery: Delivery::Cut, ..self }
    }

    /// Like `cut`, but the connection stays open and silent until the client gives up.
    pub fn stall(self) -> Self {
        Self { delivery: Delivery::Stall, ..self }
    }

    /// Sent in chunks of random lengths up to `longest` bytes.
    pub fn in_pieces(self, longest: usize, seed: u64) -> Self {
        Self { delivery: Delivery::Pieces(longest, seed), ..self }
    }

    /// Sent after this many comments, a tenth of a second apart.
    pub fn after_keep_alives(self, count: u32) -> Self {
        Self { delivery: Delivery::AfterKeepAlives(count), ..self }
    }
}

/// The text in two parts, as a stream would bring it. Empty parts are left out.
pub(super) fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [head, tail].into_iter().filter(|half| !half.is_empty())
}
