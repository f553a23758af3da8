//! Follows edges outwards from some nodes, nearest first.

use foldhash::HashMap;

use super::{Direction, Edge, EdgeKind, Evidence, Graph, Node};

/// The nodes that one walk expands. Past it, the answer says that it is incomplete.
const MAX_EXPANDED: usize = 400;

#[derive(Clone)]
pub struct Reached {
    pub node: Node,
    pub depth: usize,
    /// The weakest evidence on the way.
    pub evidence: Evidence,
    /// The edge by which it was reached.
    pub by: Edge,
}

#[derive(Default)]
pub(super) struct Walked {
    pub reached: Vec<Reached>,
    /// Also those between nodes that were reached another way.
    pub edges: Vec<Edge>,
}

impl Graph<'_> {
    pub(super) fn walk(
        &self,
        seeds: &[Node],
        direction: Direction,
        kinds: &[EdgeKind],
        depth: usize,
    ) -> Walked {
        let mut walked = Walked::default();
        let mut known: HashMap<Node, Evidence> =
            seeds.iter().map(|seed| (seed.clone(), Evidence::Resolved)).collect();
        let (mut frontier, mut expanded) = (seeds.to_vec(), 0);
        for depth in 1..=depth {
            let mut steps = Vec::new();
            for node in std::mem::take(&mut frontier) {
                expanded += 1;
                if expanded > MAX_EXPANDED {
                    self.incomplete.set(true);
                    break;
                }
                let step = |other: &Node, by: &Edge| Reached {
                    node: other.clone(),
                    depth,
                    evidence: by.evidence.max(known[&node]),
                    by: by.clone(),
                };
                if direction != Direction::Out {
                    steps.extend(
                        self.incoming(&node, kinds).iter().map(|edge| step(&edge.from, edge)),
                    );
                }
                if direction != Direction::In {
                    steps.extend(
                        self.outgoing(&node, kinds).iter().map(|edge| step(&edge.to, edge)),
                    );
                }
            }
            steps.sort_by_key(|step| (step.evidence, step.node.rank()));
            for step in steps {
                walked.edges.push(step.by.clone());
                if known.contains_key(&step.node) {
                    continue;
                }
                known.insert(step.node.clone(), step.evidence);
                // A guess that rests on a guess would soon reach everything. And a file that
                // imports one name does not pass a change in it on to all of its own importers.
                let from = if step.node == step.by.from { &step.by.to } else { &step.by.from };
                let is_second_guess =
                    step.by.evidence == Evidence::NameMatch && known[from] == Evidence::NameMatch;
                let imports_a_name =
                    step.by.kind == EdgeKind::Imports && step.by.to.position.is_some();
                if !is_second_guess && !imports_a_name {
                    frontier.push(step.node.clone());
                }
                walked.reached.push(step);
            }
        }
        walked
    }
}

impl Walked {
    /// The steps from a seed to the nearest of `goals`.
    pub fn way_to(&self, goals: &[Node]) -> Vec<Reached> {
        let last = self.reached.iter().find(|step| goals.contains(&step.node));
        let previous =
            |step: &&Reached| self.reached.iter().find(|earlier| earlier.node == step.by.from);
        let mut way: Vec<_> = std::iter::successors(last, previous).cloned().collect();
        way.reverse();
        way
    }
}
