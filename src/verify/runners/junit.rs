//! JUnit XML, which most runners can write, each in its own dialect.

use super::xml::{Document, Element};
use crate::verify::TestStatus;

/// Deeper suites than this are not named.
const DEEPEST: usize = 32;

pub struct Case {
    pub name: String,
    pub class: String,
    pub file: String,
    /// The names of the suites around it, from the outermost.
    pub suites: Vec<String>,
    pub status: TestStatus,
    /// The short reason for a failure or a skip.
    pub message: String,
    /// The account of a failure.
    pub detail: String,
    /// What the test printed.
    pub output: String,
}

pub fn cases(xml: &str) -> Vec<Case> {
    let document = Document::parse(xml);
    document.named("testcase").map(|element| case(&document, element)).collect()
}

fn case(document: &Document, element: &Element) -> Case {
    let failure = document.child(element, &["failure", "error"]);
    let skip = document.child(element, &["skipped"]);
    let status = if failure.is_some() {
        TestStatus::Failed
    } else if skip.is_some() || ["disabled", "notrun"].contains(&element.attribute("status")) {
        TestStatus::Skipped
    } else {
        TestStatus::Passed
    };
    let message = failure.or(skip).map_or("", |it| it.attribute("message"));
    let text = failure.map(|it| it.text.trim_matches('\n')).filter(|it| !it.trim().is_empty());
    let suites = document.ancestors(element).take(DEEPEST).filter(|it| it.name == "testsuite");
    let mut suites: Vec<String> = suites.map(|suite| suite.attribute("name").into()).collect();
    suites.reverse();
    let output = document.child(element, &["system-out"]).filter(|_| failure.is_some());
    Case {
        name: element.attribute("name").into(),
        class: element.attribute("classname").into(),
        file: element.attribute("file").into(),
        suites,
        status,
        message: message.into(),
        detail: text.unwrap_or(message).into(),
        output: output.map(|it| it.text.clone()).unwrap_or_default(),
    }
}
