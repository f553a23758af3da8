//! Bytes to text, and back.
//!
//! Invariant: [`Decoded::splice`] copies every byte outside the changed text from the original,
//! so even bytes that do not decode, or that have two spellings, survive an edit.

use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is studied to tell text from data, and one legacy encoding from another.
const SAMPLE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// Without the byte order mark; line ends are as in the file.
    pub text: String,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub encoding: &'static Encoding,
    pub bom: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEnd {
    Lf,
    CrLf,
}

impl LineEnd {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lf => "\n",
            Self::CrLf => "\r\n",
        }
    }

    pub fn apply(self, text: &str) -> String {
        text.replace("\r\n", "\n").replace('\n', self.as_str())
    }
}

/// Text that takes the place of a range of other text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the file's encoding, {encoding}, cannot hold {character:?}")]
pub struct Unencodable {
    encoding: &'static str,
    character: char,
}

/// Its words, with one space between them.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `None` for binary content, whatever the file is called.
pub fn decode(bytes: &[u8]) -> Option<Decoded> {
    let format = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => Format { encoding, bom: true },
        None if memchr::memchr(0, bytes).is_some() => return None,
        None => Format { encoding: detect(bytes)?, bom: false },
    };
    let decoded = format.decode(bytes);
    (!format.bom || !decoded.text.contains('\0')).then_some(decoded)
}

fn detect(bytes: &[u8]) -> Option<&'static Encoding> {
    if str::from_utf8(bytes).is_ok() {
        // Plain ASCII fits any encoding, so what it declares decides how additions are written.
        return Some(bytes.is_ascii().then(|| declared(bytes)).flatten().unwrap_or(UTF_8));
    }
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let controls = sample.iter().filter(|byte| matches!(byte, 1..=6 | 14..=25 | 28..=31)).count();
    if controls * 50 > sample.len() || bytes.starts_with(b"%PDF-") {
        return None;
    }
    let (mut sound, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().bytes().filter(|byte| *byte >= 0xC0).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    if sound >= broken {
        return Some(UTF_8);
    }
    let read = |encoding: &'static Encoding| {
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    };
    if let Some(encoding) = declared(bytes).filter(|encoding| read(encoding).is_some()) {
        return Some(encoding);
    }
    if has_only_lone_signs(bytes) {
        return Some(WINDOWS_1252);
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(64);
    let end = bytes.len().min(start + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    let guess = detector.guess(None, Utf8Detection::Deny);
    // Windows-1252 reads any bytes, and is the likeliest of the encodings that read them alike.
    let differs = read(guess).is_some_and(|text| Some(text) != read(WINDOWS_1252));
    Some(if differs { guess } else { WINDOWS_1252 })
}

/// One or two high bytes outside any word, as in `£5`, are too little for the detector to go by.
fn has_only_lone_signs(bytes: &[u8]) -> bool {
    let high: Vec<usize> = (0..bytes.len()).filter(|at| !bytes[*at].is_ascii()).take(3).collect();
    let stands_alone = |at: &usize| {
        let follows_a_letter = bytes[..*at].last().is_some_and(u8::is_ascii_alphabetic);
        // From `@` on, the next byte could be a letter, or the second half of a character.
        !follows_a_letter && bytes.get(at + 1).is_none_or(|next| *next < b'@')
    };
    high.len() <= 2 && high.iter().all(stands_alone)
}

/// The legacy encoding named by a `coding:` comment or an XML declaration.
fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(256)];
    let lines = head.split(|byte| *byte == b'\n').take(2);
    lines.filter(|line| line.starts_with(b"#") || line.starts_with(b"<?xml")).find_map(|line| {
        let rest = &line[memchr::memmem::find(line, b"coding")? + b"coding".len()..];
        let rest = rest.strip_prefix(b":").or_else(|| rest.strip_prefix(b"="))?;
        let is_label = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let label = rest.split(|byte| !is_label(byte)).find(|word| !word.is_empty())?;
        let label = if label.eq_ignore_ascii_case(b"latin-1") { b"latin1" } else { label };
        // The web's table reads "ascii" as Windows-1252.
        let is_ascii = label.to_ascii_lowercase().ends_with(b"ascii");
        Encoding::for_label(label).filter(|encoding| !is_ascii && is_legacy(encoding))
    })
}

fn is_legacy(encoding: &'static Encoding) -> bool {
    encoding.output_encoding() != UTF_8 && encoding != ISO_2022_JP
}

impl Format {
    /// Whether the encoding had to be guessed.
    pub fn is_legacy(self) -> bool {
        is_legacy(self.encoding)
    }

    pub fn decode(self, bytes: &[u8]) -> Decoded {
        let body = bytes.strip_prefix(self.mark()).unwrap_or(bytes);
        Decoded {
            text: self.encoding.decode_without_bom_handling(body).0.into_owned(),
            format: self,
        }
    }

    /// A whole file's bytes, with exactly one byte order mark if the format has one.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, Unencodable> {
        let mut bytes = self.mark().to_vec();
        self.append(if self.bom { text.trim_start_matches('\u{feff}') } else { text }, &mut bytes)?;
        Ok(bytes)
    }

    fn mark(self) -> &'static [u8] {
        match self.encoding {
            _ if !self.bom => b"",
            encoding if encoding == UTF_16LE => b"\xFF\xFE",
            encoding if encoding == UTF_16BE => b"\xFE\xFF",
            _ => b"\xEF\xBB\xBF",
        }
    }

    fn append(self, text: &str, bytes: &mut Vec<u8>) -> Result<(), Unencodable> {
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            // Reading back also catches stand-ins, such as a backslash for the yen sign.
            let holds = |text: &str| {
                self.encoding.decode_without_bom_handling(&self.encoding.encode(text).0).0 == text
            };
            if !holds(text) {
                let character = text.chars().find(|c| !holds(c.encode_utf8(&mut [0; 4])));
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                return Err(Unencodable { encoding: self.encoding.name(), character });
            }
            bytes.extend_from_slice(&self.encoding.encode(text).0);
        }
        Ok(())
    }
}

impl Decoded {
    /// The bytes after `splices`, which are in order. `original` is what this was decoded from.
    pub fn splice(&self, original: &[u8], splices: &[Splice]) -> Result<Vec<u8>, Unencodable> {
        let (mark, body) = original.split_at(self.format.mark().len().min(original.len()));
        let changes: Vec<_> = splices.iter().map(|splice| self.narrow(splice)).collect();
        let edges: Vec<_> =
            changes.iter().flat_map(|(range, _)| [range.start, range.end]).collect();
        let edges = self.byte_offsets(body, &edges);

        let (mut bytes, mut copied) = (mark.to_vec(), 0);
        for ((_, text), edge) in changes.iter().zip(edges.chunks_exact(2)) {
            bytes.extend_from_slice(&body[copied..edge[0]]);
            self.format.append(text, &mut bytes)?;
            copied = edge[1];
        }
        bytes.extend_from_slice(&body[copied..]);
        Ok(bytes)
    }

    /// Leaves out the start and the end that a splice only repeats.
    fn narrow<'a>(&self, splice: &'a Splice) -> (Range<usize>, &'a str) {
        fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
            pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
        }
        let (old, new) = (&self.text[splice.range.clone()], splice.text.as_str());
        let head = shared(old.chars().zip(new.chars()));
        let tail = shared(old[head..].chars().rev().zip(new[head..].chars().rev()));
        (splice.range.start + head..splice.range.end - tail, &new[head..new.len() - tail])
    }

    /// Where ascending offsets into the text fall in the bytes.
    fn byte_offsets(&self, body: &[u8], offsets: &[usize]) -> Vec<usize> {
        let encoding = self.format.encoding;
        if body == self.text.as_bytes() {
            return offsets.to_vec();
        }
        // Each step gives the lengths of one character: in the text, and in the bytes.
        let mut steps: Box<dyn Iterator<Item = (usize, usize)>> = if encoding == UTF_8 {
            Box::new(body.utf8_chunks().flat_map(|chunk| {
                let broken = (char::REPLACEMENT_CHARACTER.len_utf8(), chunk.invalid().len());
                let sound = chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf8()));
                sound.chain((broken.1 > 0).then_some(broken))
            }))
        } else if encoding == UTF_16LE || encoding == UTF_16BE {
            Box::new(self.text.chars().map(|c| (c.len_utf8(), c.len_utf16() * 2)))
        } else {
            let mut decoder = encoding.new_decoder_without_bom_handling();
            Box::new(
                body.iter()
                    .map(move |byte| (decoder.decode_to_utf8(&[*byte], &mut [0; 16], false).2, 1)),
            )
        };
        let (mut in_text, mut in_bytes) = (0, 0);
        let advance = |offset: &usize| {
            while in_text < *offset
                && let Some((text_length, byte_length)) = steps.next()
            {
                in_text += text_length;
                in_bytes += byte_length;
            }
            in_bytes.min(body.len())
        };
        offsets.iter().map(advance).collect()
    }
}
