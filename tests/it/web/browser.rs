use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

fn open(host: &Host, path: &str) -> (&'static str, Value) {
    ("browser_open", json!({"url": host.url(path)}))
}

fn click(selector: &str) -> (&'static str, Value) {
    ("browser_click", json!({"selector": selector}))
}

#[test]
fn with_no_browser_the_message_says_what_to_install() {
    let (host, project) = (Host::showing(""), project().with_env([("PATH", "/nowhere")]));
    let call = json!({"url": host.url("/")});
    #[cfg(target_os = "linux")]
    {
        let ran = project.tool("browser_abrir", call.clone()).exits(1);
        ran.says("no Chrome or Chromium was found").says("apt install chromium");
        project.run(&["doctor"]).says("warn browser").says("apt install chromium");
    }
    rule(&project, "allow", "browser_open", &host);
    project.configure(json!({"browser_path": "/nowhere/chrome"}));
    project.tool("browser_open", call.clone()).exits(1).says("not a program");
    project.configure(json!({"browser_path": "/usr/bin/false"}));
    project.tool("browser_open", call).exits(1).says("/usr/bin/false did not start");
}

#[test]
#[ignore = "needs Chromium"]
fn a_form_is_read_filled_in_and_sent() {
    let form = r#"<title>Order</title><h1>Order</h1><form action=/sent>
        <label>Name <input name=who value=old></label>
        <select name=size aria-label=Size><option value=s>Small<option value=l>Large</select>
        <label><input type=checkbox name=gift> Gift</label></form><button disabled>Pay</button>
        <button id=ask onclick="this.textContent = confirm('Sure?')">Ask</button>
        <p style="position:relative"><button id=under>Under</button>
        <span id=veil style="position:absolute;inset:0"></span></p><img src=/gone.png>
        <script>console.log('%c5% %s', 'color: red', 'half', '🎉'[0], {n: 1}); setTimeout(() => document.body.append('Late'), 900)</script>"#;
    let shop = Host::start(move |path| match path {
        "/" => page(form),
        "/gone.png" => response("404 Not Found", "", ""),
        _ => page("<p>Thanks"),
    });
    let hostile = r#"Zoë "'); alert(1) //"#;
    let calls = [
        ("browser_snapshot", json!({})),
        ("browser_open", json!({"url": shop.url("/"), "wait_for": "text=Late"})),
        click("#ask"),
        click("text=Pay"),
        click("#under"),
        click("##"),
        click("text=Gift"),
        ("browser_type", json!({"selector": "select", "texto": "Large"})),
        ("browser_console", json!({})),
        ("browser_type", json!({"selector": "text=Name", "text": hostile, "submit": true})),
        ("browser_get_text", json!({"selector": "//p"})),
        ("browser_cerrar", json!({})),
        click("p"),
    ];
    let got = results(project(), &["--browser", "--default-url", &shop.url("/")], &calls);
    let expected: [&[&str]; 13] = [
        &["no page is open"],
        &[
            "(status 200) \"Order\"",
            "heading \"Order\"",
            "textbox \"Name\" value=\"old\" ref=",
            "Late",
        ],
        &["confirm dialog, accepted: Sure?", "button \"true\""],
        &["it is disabled"],
        &["covered by <span id=\"veil\""],
        &["not a valid selector"],
        &["checkbox \"Gift\" checked"],
        &["value=\"Large\""],
        &["[log] 5% half \u{fffd} {n: 1}", "gone.png failed: status 404"],
        &["/sent?who=Zo%C3%AB+%22%27%29%3B+alert%281%29+%2F%2F&size=l&gift=on"],
        &["Thanks"],
        &["closed"],
        &["no page is open"],
    ];
    assert_eq!(got.len(), expected.len());
    got.iter().zip(expected).for_each(|(output, parts)| holds(output, parts));
}

#[test]
#[ignore = "needs Chromium"]
fn every_request_of_a_page_needs_permission() {
    let (closed, cdn) = (Host::showing("secret"), Host::showing("document.title = 'Loaded'"));
    let (there, script) = (closed.site(), cdn.url("/lib.js"));
    let html = format!(
        "<link rel=preconnect href='http://{there}'><script src='{script}'></script>
        <img src='http://{there}/image'><iframe src='http://{there}/frame'></iframe>
        <button onclick=\"window.open('http://{there}/popup')\">More</button>
        <script>fetch('/away'); new WebSocket('ws://{there}/socket');
        navigator.sendBeacon('http://{there}/beacon');
        new Worker(URL.createObjectURL(new Blob([`fetch('http://{there}/worker')`])))</script>"
    );
    let shop = Host::start(move |path| match path {
        "/away" => redirect("302 Found", &format!("http://{there}/redirected")),
        _ => page(&html),
    });
    let project = project();
    rule(&project, "allow", "browser_*", &shop);
    rule(&project, "allow", "browser_open", &cdn);
    let calls = [
        open(&shop, "/"),
        click("button"),
        open(&shop, "/away"),
        open(&closed, "/"),
        open(&cdn, "/"),
        click("body"),
        ("browser_open", json!({"url": "file:///etc/hostname"})),
    ];
    let got = results(project, &[], &calls);
    let blocked = format!("[blocked] GET {} failed: it needs permission", closed.url("/image"));
    holds(&got[0], &["\"Loaded\"", &blocked, "/redirected failed", "[blocked] WebSocket"]);
    holds(&got[1], &["a new window opened"]);
    holds(&got[2], &["/redirected failed: it needs permission"]);
    holds(&got[3], &["needs approval"]);
    holds(&got[5], &["permissions allow browser_click"]);
    holds(&got[6], &["only http and https"]);
    assert_eq!(closed.requests(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_screenshot_is_a_real_image_and_no_profile_is_left() {
    let shop =
        Host::showing("<body style='margin:0;height:9000px'><p style='width:90px;height:40px'>Hi");
    let temporary = tempfile::tempdir().unwrap();
    let project = project().with_env([("TMPDIR", temporary.path().to_str().unwrap())]);
    rule(&project, "allow", "browser_screenshot", &shop);
    let size = |mut call: Value| {
        call["url"] = shop.url("/").into();
        let report = project.run(&["tool", "browser_screenshot", &call.to_string(), "--json"]);
        let png = STANDARD.decode(report.exits(0).json()["images"][0]["data"].as_str().unwrap());
        [16, 20].map(|at| u32::from_be_bytes(png.as_ref().unwrap()[at..at + 4].try_into().unwrap()))
    };
    assert_eq!(size(json!({})), [1280, 800]);
    assert_eq!(size(json!({"full_page": true}))[1], 6000);
    assert_eq!(size(json!({"selector": "p"})), [90, 40]);
    assert_eq!(std::fs::read_dir(temporary.path()).unwrap().count(), 0);
    rule(&project, "deny", "browser_open", &shop);
    project.tool("browser_screenshot", json!({"url": shop.url("/")})).exits(1).says("forbids");
}
