//! Cuts a response body into JSON events, however the bytes were split on the way.
//!
//! Servers that users run themselves mix up the framings, so server-sent events, one object a
//! line and one whole document are all read here, whatever the content type says.

use serde_json::Value;

use super::cloud::event_stream::EventStream;
use super::failure::Failure;

const LARGEST_BODY: usize = 256 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum Frame {
    Event(Value),
    /// `data: [DONE]`
    Done,
}

pub(super) enum Decoder {
    Text(Frames),
    Bedrock(EventStream),
}

impl Decoder {
    pub fn for_response(response: &reqwest::Response) -> Self {
        let kind = response.headers().get(reqwest::header::CONTENT_TYPE);
        if kind.is_some_and(|it| it.as_bytes().starts_with(b"application/vnd.amazon.eventstream")) {
            Self::Bedrock(EventStream::default())
        } else {
            Self::Text(Frames::default())
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Frame>, Failure> {
        match self {
            Self::Text(frames) => frames.push(bytes),
            Self::Bedrock(stream) => stream.push(bytes),
        }
    }

    pub fn finish(self) -> Result<Vec<Frame>, Failure> {
        match self {
            Self::Text(frames) => frames.finish(),
            Self::Bedrock(_) => Ok(Vec::new()),
        }
    }
}

#[derive(Default)]
pub(super) struct Frames {
    received: usize,
    line: Vec<u8>,
    after_return: bool,
    /// The `data:` lines of an event that is not complete yet.
    data: String,
    /// Lines that are no event by themselves.
    document: String,
    saw_frame: bool,
}

impl Frames {
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<Frame>, Failure> {
        self.received += bytes.len();
        if self.received > LARGEST_BODY {
            return Err(Failure::Unreadable("a reply of over 256 MB".into()));
        }
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let second_half = self.after_return && end == 0 && bytes[0] == b'\n';
            self.after_return = bytes[end] == b'\r';
            if !second_half {
                self.line.extend_from_slice(&bytes[..end]);
                frames.extend(self.end_line()?);
            }
            bytes = &bytes[end + 1..];
        }
        self.after_return &= bytes.is_empty();
        self.line.extend_from_slice(bytes);
        Ok(frames)
    }

    /// What is left when the body has ended. Half an event is dropped.
    pub fn finish(mut self) -> Result<Vec<Frame>, Failure> {
        let last = if self.line.is_empty() { None } else { self.end_line()? };
        let document = self.document.trim();
        if self.saw_frame || document.is_empty() {
            return Ok(last.into_iter().collect());
        }
        match serde_json::from_str(document) {
            Ok(Value::Array(events)) => Ok(events.into_iter().map(Frame::Event).collect()),
            Ok(event @ Value::Object(_)) => Ok(vec![Frame::Event(event)]),
            Err(error) if error.is_eof() => Err(Failure::Cut),
            _ => Err(Failure::Unreadable(self.document)),
        }
    }

    fn end_line(&mut self) -> Result<Option<Frame>, Failure> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}');
        let frame = if let Some(data) = line.strip_prefix("data:") {
            self.data.push_str(data.trim_start());
            self.data.push('\n');
            let frame = match self.data.trim() {
                "[DONE]" => Some(Frame::Done),
                data => serde_json::from_str(data).ok().map(Frame::Event),
            };
            frame.inspect(|_| self.data.clear())
        } else if line.is_empty() {
            // Text such as "ping" keeps a line open; a broken object would lose part of the reply.
            if std::mem::take(&mut self.data).starts_with('{') {
                return Err(Failure::Cut);
            }
            None
        } else if [":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field)) {
            None
        } else if self.document.is_empty()
            && let Ok(event @ Value::Object(_)) = serde_json::from_str(line)
        {
            Some(Frame::Event(event))
        } else {
            self.document.push_str(line);
            self.document.push('\n');
            None
        };
        self.saw_frame |= frame.is_some();
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(pieces: &[&[u8]]) -> Option<Vec<Frame>> {
        let mut frames = Frames::default();
        let mut all = Vec::new();
        for piece in pieces {
            all.extend(frames.push(piece).ok()?);
        }
        all.extend(frames.finish().ok()?);
        Some(all)
    }

    #[test]
    fn every_framing_gives_the_same_event_at_every_split() {
        for body in [
            "event: x\ndata: {\"a\":\"é\"}\n\n",
            "\u{feff}: hello\r\n\r\ndata:{\"a\":\r\ndata: \"é\"}\r\n\r\n",
            "data: ping\r\rdata: {\"a\":\"é\"}",
            "{\"a\":\"é\"}\n",
            "{\n  \"a\": \"é\"\n}",
            "[{\n\"a\": \"é\"}\n]",
        ] {
            for at in 0..=body.len() {
                let (head, tail) = body.as_bytes().split_at(at);
                let expected = vec![Frame::Event(json!({"a": "é"}))];
                assert_eq!(read(&[head, tail]), Some(expected), "{body:?} at {at}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn noise_reads_the_same_whole_or_byte_by_byte(
            body in r#"(data: |\{\}|\{|\}|\[DONE\]|\r|\n|\n|:|é|"a"){0,24}"#,
        ) {
            let bytes: Vec<_> = body.as_bytes().chunks(1).collect();
            prop_assert_eq!(read(&bytes), read(&[body.as_bytes()]));
        }
    }
}
