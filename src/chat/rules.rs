//! `/permissions`: lists, saves and removes rules. Each line of the chat reads them anew.

use super::{Chat, Choice, Shown, Update};
use crate::config::nearest;
use crate::platform::problem::Problem;
use crate::policy::{Rule, RuleStore, Secrets, Stance};
use crate::tools;

const USAGE: &str = "/permissions allow|ask|deny TOOL [PATTERN], or /permissions remove [NUMBER]";

impl Chat {
    pub(super) async fn permissions(&self, words: &str) -> Result<(), Problem> {
        let (verb, rest) = first_word(words);
        match verb {
            "" | "list" => return self.list_rules(),
            "allow" => self.save_rule(Stance::Allow, rest),
            "ask" => self.save_rule(Stance::Ask, rest),
            "deny" => self.save_rule(Stance::Deny, rest),
            "remove" => self.remove_rule(rest),
            _ => Err(Problem::usage(format!("/permissions cannot `{verb}`")).hint(USAGE)),
        }?;
        self.session().conversation.sandbox.guard(Secrets::of(self.project())?).await;
        Ok(())
    }

    fn rule_store(&self) -> RuleStore {
        RuleStore::of(&self.project().home)
    }

    /// Numbered as by `snapcontext permissions list`.
    fn saved_rules(&self) -> Result<Vec<Rule>, Problem> {
        self.rule_store().saved_for(self.project().root_of_rules())
    }

    fn list_rules(&self) -> Result<(), Problem> {
        let saved = self.saved_rules()?;
        let inherited = self.rule_store().inherited()?;
        let numbered = saved.iter().zip(1..);
        let mut text =
            format!("The mode is {}; Shift-Tab changes it.\n", self.handle.mode().name());
        text.extend(numbered.map(|(rule, number)| format!("{number:>2}  {}\n", rule.with_scope())));
        text.extend(inherited.iter().map(|rule| format!("    {rule} (permisos.json)\n")));
        text.extend((saved.is_empty() && inherited.is_empty()).then_some("No rules are saved.\n"));
        self.report.show(Shown::Text(text));
        self.report.note(USAGE);
        Ok(())
    }

    fn save_rule(&self, stance: Stance, words: &str) -> Result<(), Problem> {
        let (tool, pattern) = first_word(words);
        if tool.is_empty() {
            return Err(Problem::usage("the rule needs a tool").hint(USAGE));
        }
        // Quotes around the whole pattern are a habit from the shell.
        let unquoted =
            shlex::split(pattern).filter(|it| it.len() == 1 && pattern.starts_with(['"', '\'']));
        let pattern = unquoted.map_or(pattern.to_owned(), |words| words.concat());
        let pattern = Some(pattern.as_str()).filter(|it| !it.is_empty());
        let root = self.project().root_of_rules();
        let rule = Rule::new(stance, &self.tool_of_rule(tool)?, pattern, Some(root));
        self.rule_store().add(std::slice::from_ref(&rule))?;
        self.report.note(format!("Saved: {}", rule.with_scope()));
        Ok(())
    }

    /// A misspelt tool would make a deny rule that denies nothing.
    fn tool_of_rule(&self, given: &str) -> Result<String, Problem> {
        let mut known = tools::names();
        known.extend(tools::outside_tools(self.session()).into_iter().map(|it| (it.name, &[][..])));
        let probe = Rule::new(Stance::Deny, given, None, None);
        if tools::is_outside_name(given) || known.iter().any(|(name, _)| probe.names_tool(name)) {
            return Ok(given.to_owned());
        }
        if let Some((name, _)) = known.iter().find(|(_, aliases)| aliases.contains(&given)) {
            return Ok(name.clone());
        }
        let guess = nearest(given, known.iter().map(|(name, _)| name.as_str()));
        let guess = guess.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        Err(Problem::usage(format!("unknown tool `{given}`{guess}")).hint("/tools lists them"))
    }

    fn remove_rule(&self, number: &str) -> Result<(), Problem> {
        let saved = self.saved_rules()?;
        if number.is_empty() && !saved.is_empty() {
            let choice = |(rule, number): (&Rule, usize)| {
                Choice::new(rule.with_scope(), "", format!("/permissions remove {number}"))
            };
            let choices = saved.iter().zip(1..).map(choice).collect();
            self.report.send(Update::Choose { title: "Remove which rule?".into(), choices });
            return Ok(());
        }
        let rule = number.parse::<usize>().ok().and_then(|it| saved.get(it.checked_sub(1)?));
        let rule =
            rule.ok_or(Problem::failed("there is no such rule").hint("/permissions lists them"))?;
        self.rule_store().remove(|it| it == rule)?;
        self.report.note(format!("Removed: {}", rule.with_scope()));
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}
