//! The clock.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Local};

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

/// Seconds since 1970 as `2026-01-31T09:05:00Z`.
pub fn utc(seconds: u64) -> String {
    const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const END_OF_9999: u64 = 253_402_300_799;
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds.min(END_OF_9999));
    // Always of the form "Sat, 31 Jan 2026 09:05:00 GMT".
    let text = httpdate::fmt_http_date(time);
    let month = MONTHS.find(&text[8..11]).unwrap_or(0) / 3 + 1;
    format!("{}-{month:02}-{}T{}Z", &text[12..16], &text[5..7], &text[17..25])
}

/// For people: `2026-01-31 10:05`, in this machine's time zone.
pub fn local(seconds: u64) -> String {
    let time = i64::try_from(seconds).ok().and_then(|it| DateTime::from_timestamp(it, 0));
    let time = time.unwrap_or_default().with_timezone(&Local);
    time.format("%Y-%m-%d %H:%M").to_string()
}

/// The same for what [`utc`] wrote.
pub fn local_of(stamp: &str) -> String {
    let time = DateTime::parse_from_rfc3339(stamp).ok();
    let seconds = time.and_then(|it| u64::try_from(it.timestamp()).ok());
    seconds.map_or_else(|| stamp.to_owned(), local)
}

#[test]
fn times_are_iso_8601() {
    assert_eq!(utc(0), "1970-01-01T00:00:00Z");
    assert_eq!(utc(1_709_251_199), "2024-02-29T23:59:59Z");
}
