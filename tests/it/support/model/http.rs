//! Just enough HTTP/1.1.

use std::io::{self, BufRead, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Received {
    /// The whole URL, when the server is addressed as a proxy.
    pub path: String,
    pub body: Value,
    pub at: Instant,
    headers: Vec<(String, String)>,
}

impl Received {
    pub(super) fn read(reader: &mut impl BufRead) -> io::Result<Option<Self>> {
        let head = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(None);
        };
        let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
        let (path, headers) = (path.to_owned(), headers.collect());
        let mut request = Self { path, headers, body: Value::Null, at: Instant::now() };
        let mut body = vec![0; request.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut body)?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();
        Ok(Some(request))
    }

    pub(super) fn set_header(&mut self, name: &str, value: &str) {
        self.headers.insert(0, (name.to_owned(), value.to_owned()));
    }

    /// Empty when absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }
}

pub fn write_whole(
    mut stream: &TcpStream,
    status: u16,
    headers: &[(String, String)],
    body: &str,
) -> io::Result<()> {
    let lines: Vec<_> =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (lines, length) = (lines.concat(), body.len());
    let response = format!("HTTP/1.1 {status} -\r\n{lines}content-length: {length}\r\n\r\n{body}");
    stream.write_all(response.as_bytes())
}

pub fn start_chunks(mut stream: &TcpStream, kind: &str) -> io::Result<()> {
    let head =
        format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n");
    stream.write_all(head.as_bytes())
}

pub fn write_chunk(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
}

pub fn write_pieces(
    stream: &TcpStream,
    mut bytes: &[u8],
    longest: usize,
    seed: u64,
) -> io::Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    while !bytes.is_empty() {
        let (piece, rest) = bytes.split_at(random.usize(1..=longest.min(bytes.len())));
        write_chunk(stream, piece)?;
        bytes = rest;
    }
    Ok(())
}

pub fn end_chunks(mut stream: &TcpStream) -> io::Result<()> {
    stream.write_all(b"0\r\n\r\n")
}
