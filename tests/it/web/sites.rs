//! Kinds of address, and the rules for them. Nothing here touches the network.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use snapcontext::testing::policy::{Effect, Mode, Permissions, Rule, Ruling, Site, Stance, Zone};
use snapcontext::testing::tools::parse_url;

fn site(url: &str) -> Site {
    parse_url(url).unwrap().1
}

#[test]
fn every_spelling_of_an_address_falls_in_its_zone() {
    let zones = [
        (Zone::Public, "example.com 203.0.113.9 [2001:db8::1] localhost.example.com 172.32.0.1"),
        (Zone::Loopback, "localhost LOCALHOST. app.localhost 127.1 2130706433 0x7f.0.0.9 0.0.0.0"),
        (Zone::Loopback, "[::1] [::] [::ffff:127.0.0.1] example.com@127.0.0.1"),
        (Zone::Private, "10.0.0.5 172.16.0.1 192.168.1.1 100.64.0.1 [fd12::1] [2002:a00:5::]"),
        (Zone::Forbidden, "169.254.169.254 2852039166 [::ffff:a9fe:a9fe] [64:ff9b::a9fe:a9fe]"),
        (Zone::Forbidden, "[fd00:ec2::254] 100.100.100.200 168.63.129.16 [fe80::1] 224.0.0.1"),
    ];
    for (zone, hosts) in zones {
        for host in hosts.split(' ') {
            assert_eq!(site(&format!("http://{host}/")).zone(), zone, "{host}");
        }
    }
}

#[test]
fn an_address_is_read_as_people_write_it() {
    let read = |text| parse_url(text).map(|(url, _)| url.to_string()).ok();
    assert_eq!(read(" localhost:3000/a").unwrap(), "http://localhost:3000/a");
    assert_eq!(read("example.com/a?b=c:d").unwrap(), "https://example.com/a?b=c:d");
    assert_eq!(read("[::1]:8080").unwrap(), "http://[::1]:8080/");
    for bad in ["", "/etc/hosts", "file:///etc/hosts", "javascript:f()", "chrome://gpu", "a b"] {
        assert_eq!(read(bad), None, "{bad}");
    }
}

#[test]
fn a_rule_opens_the_hosts_that_it_names_and_no_more() {
    let ruling = |rules: &[(Stance, &str, Option<&str>)], url: &str| {
        let rules =
            rules.iter().map(|(stance, tool, pattern)| Rule::new(*stance, tool, *pattern, None));
        let effect =
            Effect::Web { site: site(url), is_own: false, sends: false, request: url.into() };
        let permissions = Permissions::new(Path::new("/project"), rules.collect());
        match permissions.decide("web_fetch", &effect, Mode::AcceptEdits) {
            Ruling::Allow => "allow",
            Ruling::Ask { .. } => "ask",
            Ruling::Refuse(_) => "refuse",
        }
    };
    for (tool, pattern, url, expected) in [
        ("web_fetch", Some("Example.com"), "https://example.com./a", "allow"),
        ("web_fetch", Some("https://example.com/"), "http://example.com:81", "allow"),
        ("web_fetch", Some("example.com"), "https://example.com.evil.example", "ask"),
        ("web_fetch", Some("example.com:443"), "http://example.com", "ask"),
        ("web_fetch", Some("*.example.com"), "https://a.b.example.com", "allow"),
        ("web_fetch", Some("*.example.com"), "https://badexample.com", "ask"),
        ("web_fetch", Some("bücher.example"), "https://xn--bcher-kva.example", "allow"),
        ("web_fetch", Some("localhost:8080"), "http://[::1]:8080", "allow"),
        ("web_fetch", Some("10.0.0.5"), "http://10.0.0.5", "allow"),
        ("web_fetch", None, "https://example.com", "allow"),
        ("web_fetch", None, "http://10.0.0.5", "ask"),
        ("*", None, "http://localhost:5432", "ask"),
        ("*", Some("*.rs"), "https://docs.rs", "ask"),
        ("api_request", Some("example.com"), "https://example.com", "ask"),
        ("web_fetch", Some("169.254.169.254"), "http://169.254.169.254", "refuse"),
    ] {
        assert_eq!(ruling(&[(Stance::Allow, tool, pattern)], url), expected, "{pattern:?} {url}");
    }
    let banned = [(Stance::Allow, "web_fetch", None), (Stance::Deny, "*", Some("203.0.113.*"))];
    assert_eq!(ruling(&banned, "http://[::ffff:203.0.113.9]"), "refuse");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
    #[test]
    fn whatever_is_read_as_an_address_fits_its_own_pattern(
        text in r"(https?://|file:|)[a-cé0-2.:@\[\]/%x -]{0,14}",
    ) {
        if let Ok((url, site)) = parse_url(&text) {
            prop_assert!(url.scheme().starts_with("http") && site.fits(&site.pattern()), "{site}");
        }
    }
}
