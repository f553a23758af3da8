//! What names and paths suggest about code: its role, its layer and the risk of changing it.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use crate::brain::call::Call;
use crate::brain::fields;
use crate::brain::fields::{Field, list, object, prose, record, switch};
use crate::index::{Definition, Facts};
use crate::workspace::test_files::is_test_file;

const TERM: &Field = &prose("", 80);
const MOST_TERMS: usize = 64;
const MOST_ROLES: usize = 24;
const MANY_USERS: usize = 10;
pub const RULES: Field = record(
    "semantic_rules",
    &[
        switch("replace_defaults", false),
        list("sensitive_path_terms", TERM, MOST_TERMS),
        list("contract_path_terms", TERM, MOST_TERMS),
        list("test_path_terms", TERM, MOST_TERMS),
        object("architecture_role_terms"),
    ],
);

const SENSITIVE: &str = "auth billing payment security crypto permission migration password";
const CONTRACT: &str = "api/ schema proto/ routes openapi graphql public/";
/// Each role but "test", with its layer and its terms.
const ROLES: &[(&str, &str, &str)] = &[
    ("controller", "interface", "controller handler route endpoint views api/ cli/"),
    ("component", "interface", "component widget page screen"),
    ("repository", "data", "repositor store database db/ dao migration"),
    ("model", "domain", "model entit schema domain/"),
    ("service", "application", "service usecase worker job"),
    ("configuration", "infrastructure", "config setting"),
    ("utility", "shared", "util helper common/"),
];
const FRAMEWORKS: &str = "django flask fastapi sqlalchemy pytest react next vue svelte express nestjs \
    angular axum actix_web rocket tokio gin springframework rails laravel flutter";
const VERBS: &str = "route get post put patch delete mapping";

pub struct Rules<'a> {
    given: &'a Value,
    has_defaults: bool,
}

impl<'a> Rules<'a> {
    pub fn of(call: &'a Call) -> Result<Self> {
        let given = &call["semantic_rules"];
        let rules = Self { given, has_defaults: given["replace_defaults"] != true };
        ensure!(
            rules.own_roles().count() <= MOST_ROLES,
            "`architecture_role_terms` holds at most {MOST_ROLES} roles"
        );
        for (role, terms) in rules.own_roles() {
            let mut one = Map::from_iter([("terms".to_owned(), terms.clone())]);
            fields::check(&[list("terms", TERM, MOST_TERMS)], &mut one, &format!("{role}."))
                .map_err(|why| anyhow!("in `architecture_role_terms`, {why}"))?;
        }
        Ok(rules)
    }

    fn own_roles(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.given["architecture_role_terms"].as_object().into_iter().flatten()
    }

    fn holds(&self, path: &str, own: &Value, defaults: &str) -> bool {
        let path = path.to_lowercase();
        let own = own.as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut terms = own.chain(defaults.split(' ').filter(|_| self.has_defaults));
        terms.any(|term| !term.is_empty() && path.contains(&term.to_lowercase()))
    }

    pub fn is_test(&self, path: &str) -> bool {
        self.holds(path, &self.given["test_path_terms"], "")
            || self.has_defaults && is_test_file(Path::new(path))
    }

    /// `key` is a path, or `path::name` for a definition.
    pub fn role(&self, key: &str) -> &'a str {
        let (path, name) = key.split_once("::").unwrap_or((key, ""));
        let is_test = self.is_test(path)
            || self.holds(key, &self.given["test_path_terms"], "")
            || self.has_defaults && name.split([':', '.']).any(|part| part.starts_with("test_"));
        let own = self.own_roles().find(|(_, terms)| self.holds(key, terms, ""));
        let usual = || ROLES.iter().find(|(.., terms)| self.holds(key, &Value::Null, terms));
        match own {
            Some((role, _)) => role,
            None if is_test => "test",
            None => usual().map_or("unknown", |(role, ..)| role),
        }
    }

    /// Adds `risk` and its reasons to a report.
    pub fn judge(&self, files: &[&str], users: usize, is_tested: bool, report: &mut Value) {
        let first = |name: &str, defaults: &str| {
            files
                .iter()
                .find(|path| !self.is_test(path) && self.holds(path, &self.given[name], defaults))
        };
        let reasons = [
            first("sensitive_path_terms", SENSITIVE)
                .map(|path| (3, format!("{path} is sensitive"))),
            first("contract_path_terms", CONTRACT).map(|path| (2, format!("{path} is a contract"))),
            (users >= MANY_USERS).then(|| (2, format!("{users} places depend on it"))),
            (!is_tested).then(|| (1, "no test was found that reaches it".into())),
        ];
        let (weights, reasons): (Vec<u8>, Vec<String>) = reasons.into_iter().flatten().unzip();
        report["risk"] = match weights.iter().sum::<u8>() {
            0 => "low",
            1 | 2 => "medium",
            _ => "high",
        }
        .into();
        report["risk_reasons"] = json!(reasons);
    }
}

pub fn layer(role: &str) -> &'static str {
    if role == "test" {
        return "test";
    }
    ROLES.iter().find(|(name, ..)| *name == role).map_or("unknown", |(_, layer, _)| layer)
}

pub fn framework(facts: &Facts) -> Option<&'static str> {
    let parts = || facts.imports.iter().flat_map(|it| it.module.split(['.', '/', ':', '@', '\\']));
    FRAMEWORKS.split(' ').find(|name| parts().any(|part| part.eq_ignore_ascii_case(name)))
}

/// The decorators or attributes of a definition that give it a URL.
pub fn routes(source: &str, definition: &Definition) -> Vec<String> {
    let before: Vec<&str> =
        source.lines().take(definition.name_line as usize - 1).map(str::trim).collect();
    let marks = before.into_iter().rev().take_while(|line| line.starts_with(['@', '#', '[']));
    let is_route = |line: &&str| {
        let (head, rest) = line.split_once('(').unwrap_or_default();
        rest.contains(['"', '\''])
            && VERBS.split(' ').any(|verb| head.to_lowercase().ends_with(verb))
    };
    marks.filter(is_route).map(String::from).collect()
}
