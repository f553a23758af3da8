//! Decides what comes next, from the plan and the state of each step alone.

use super::Plan;
use crate::agent::StepState;

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Start(usize),
    /// The step, and the one it needs that did not succeed.
    Skip(usize, usize),
}

/// In the plan's order.
pub fn next(plan: &Plan, states: &[StepState]) -> Vec<Next> {
    let decide = |at: usize| {
        let lacking =
            |other: &usize| matches!(states[*other], StepState::Failed | StepState::Skipped);
        match plan.needs(at).find(lacking) {
            Some(other) => Some(Next::Skip(at, other)),
            None => plan
                .waits_for(at)
                .iter()
                .all(|it| states[*it].is_final())
                .then_some(Next::Start(at)),
        }
    };
    (0..states.len()).filter(|at| states[*at] == StepState::Pending).filter_map(decide).collect()
}

#[cfg(test)]
mod tests {
    use super::StepState::*;
    use super::*;

    #[test]
    fn a_failure_stops_its_dependents_and_nothing_else() {
        let plan = Plan::read(
            r#"[{"task": "a"}, {"task": "b", "depends_on": [1]}, {"task": "c"},
                {"task": "d", "condition": "steps[1].result == failed"}]"#,
        )
        .unwrap();
        assert_eq!(next(&plan, &[Pending; 4]), [Next::Start(0), Next::Start(2)]);
        assert_eq!(next(&plan, &[Running, Pending, Done, Pending]), []);
        assert_eq!(
            next(&plan, &[Failed, Pending, Done, Pending]),
            [Next::Skip(1, 0), Next::Start(3)]
        );
    }
}
