//! From a checked program to a [`Graph`]: what to load, and the tasks of each stratum.

mod aggregate;
mod body;
mod endless;
mod factor;
mod hoist;
mod layout;
mod transitive;

use std::collections::{HashMap, HashSet};

use draupnir_cursors::{Merge, Version};
use draupnir_datalog::Span;
use draupnir_datalog::program::{self, Argument, Expr, Fold, Kind, Literal, Program, RelationId, Rule, Variable};

use self::aggregate::{SharedFold, merge_of};
use self::body::Draft;
use crate::query::{Atom, Condition, Finish, Query};
use crate::{Flow, FlowId, Graph, Load, Stratum, Task};

/// Lowers the part of a program that its outputs depend on.
pub fn lower(program: &Program) -> Graph {
    let mut rules_of: Vec<Vec<&Rule>> = vec![Vec::new(); program.relations.len()];
    program.rules.iter().for_each(|rule| rules_of[rule.head].push(rule));
    let flow = |relation: &program::Relation| Flow {
        name: relation.name.clone(),
        columns: relation.columns.clone(),
        order: (0..relation.columns.len()).collect(),
        merge: Some(Merge::Distinct),
    };
    let graph = Graph { flows: program.relations.iter().map(flow).collect(), ..Graph::default() };
    let mut lowering = Lowering { program, graph, shared_folds: HashMap::new(), growing: HashSet::new() };
    let needed = needed_relations(program, &rules_of);
    for stratum in program.strata.iter().filter(|stratum| needed[stratum.relations[0]]) {
        let rules: Vec<&Rule> = stratum.relations.iter().flat_map(|&member| &rules_of[member]).copied().collect();
        lowering.stratum(stratum, &rules);
    }
    let mut graph = lowering.graph;
    layout::drop_unread_columns(&mut graph);
    graph.readers = vec![Vec::new(); graph.flows.len()];
    for (index, stratum) in graph.strata.iter().enumerate() {
        stratum.tasks().flat_map(Task::queries).flat_map(Query::reads).for_each(|flow| graph.readers[flow].push(index));
    }
    graph.readers.iter_mut().for_each(Vec::dedup);
    graph
}

fn is_output(relation: &program::Relation) -> bool {
    relation.print_size || !relation.outputs.is_empty()
}

fn needed_relations(program: &Program, rules_of: &[Vec<&Rule>]) -> Vec<bool> {
    let mut needed: Vec<bool> = program.relations.iter().map(is_output).collect();
    let mut bodies: Vec<&[Literal]> = Vec::new();
    let mut waiting: Vec<RelationId> = (0..needed.len()).filter(|&relation| needed[relation]).collect();
    while let Some(relation) = waiting.pop() {
        bodies.extend(rules_of[relation].iter().map(|rule| &rule.body[..]));
        while let Some(body) = bodies.pop() {
            for literal in body {
                match literal {
                    Literal::Atom(atom) | Literal::Negated(atom) if !needed[atom.relation] => {
                        needed[atom.relation] = true;
                        waiting.push(atom.relation);
                    }
                    Literal::Aggregate(aggregate) => bodies.push(&aggregate.body),
                    _ => {}
                }
            }
        }
    }
    needed
}

struct Lowering<'a> {
    program: &'a Program,
    graph: Graph,
    /// Equal aggregates are computed once.
    shared_folds: HashMap<SharedFold, FlowId>,
    /// The members of the stratum at hand, and the flows that live only while one of its tasks runs.
    growing: HashSet<FlowId>,
}

impl Lowering<'_> {
    fn add_flow(&mut self, flow: Flow) -> FlowId {
        self.graph.flows.push(flow);
        self.graph.flows.len() - 1
    }

    fn add_stratum(&mut self, member: FlowId, once: Vec<Task>) {
        self.graph.strata.push(Stratum { members: vec![member], once, ..Stratum::default() });
    }

    fn stratum(&mut self, source: &program::Stratum, rules: &[&Rule]) {
        let members = &source.relations;
        self.growing = members.iter().copied().collect();
        let outputs = members.iter().copied().filter(|&member| is_output(&self.program.relations[member])).collect();
        let mut stratum = Stratum { members: members.clone(), outputs, ..Stratum::default() };
        let first = &self.program.relations[members[0]];
        match first.aggregate {
            _ if rules.is_empty() => {
                self.graph.flows[members[0]].merge = None;
                self.graph.loads.push(Load { relation: members[0], flow: members[0] });
            }
            Some(aggregate) if !aggregate.function.is_extreme() => {
                stratum.once = self.total(members[0], aggregate, rules)
            }
            _ => {
                let linear = self.linearised(members, rules);
                let rules = linear.as_ref().map_or(rules.to_vec(), |linear| linear.iter().collect());
                stratum.sliced = layout::choose_orders(self.program, source, &rules, &mut self.graph.flows);
                if linear.is_none() {
                    members.iter().for_each(|&member| stratum.once.extend(self.load_into(member, member)));
                }
                rules.iter().for_each(|rule| self.rule(rule, &mut stratum));
                self.factor(&mut stratum.rounds);
                let is_linear = |task: &Task| {
                    let members = task.query.reads().filter(|flow| members.binary_search(flow).is_ok());
                    task.prelude.is_empty() && !task.never_stops && members.count() == 1
                };
                stratum.linear = stratum.rounds.iter().all(is_linear);
                stratum.sliced &= stratum.linear;
            }
        }
        self.graph.strata.push(stratum);
    }

    /// For a recursion that only doubles, adds a stratum for its first rows and gives the two rules that close them.
    fn linearised(&mut self, members: &[RelationId], rules: &[&Rule]) -> Option<[Rule; 2]> {
        let &[member] = members else { return None };
        let reads_itself = |it: &Literal| matches!(it, Literal::Atom(atom) if atom.relation == member);
        let (recursive, others): (Vec<&Rule>, Vec<&Rule>) =
            rules.iter().partition(|it| it.body.iter().any(reads_itself));
        let (&[doubling], None) = (&recursive[..], self.program.relations[member].aggregate) else { return None };
        let mut linear = transitive::composes(doubling).then(|| doubling.clone())?;
        let first_rows = self.plain_rows(member, &others);
        if let Literal::Atom(atom) = &mut linear.body[1] {
            atom.relation = first_rows;
        }
        Some([self.copy_rule(member, first_rows), linear])
    }

    /// Adds a stratum that gathers the inputs and facts of a relation, and what some of its rules give, in one set.
    fn plain_rows(&mut self, relation: RelationId, rules: &[&Rule]) -> FlowId {
        let name = format!("{}:plain", self.graph.flows[relation].name);
        let set = self.add_flow(Flow { name, ..self.graph.flows[relation].clone() });
        let mut tasks: Vec<Task> = rules.iter().map(|rule| self.task(rule, set, &[])).collect();
        tasks.extend(self.load_into(relation, set));
        self.add_stratum(set, tasks);
        set
    }

    /// Adds a rule to its stratum: once, or in one version for each atom of the same stratum.
    fn rule(&mut self, rule: &Rule, stratum: &mut Stratum) {
        let member = |(index, literal): (usize, &Literal)| match literal {
            Literal::Atom(atom) if stratum.members.binary_search(&atom.relation).is_ok() => {
                Some((index, atom.relation))
            }
            _ => None,
        };
        let mut recursive: Vec<(usize, RelationId)> = rule.body.iter().enumerate().filter_map(member).collect();
        // Which atom sees the old rows must not depend on how the body is written.
        recursive.sort_by_cached_key(|&(index, relation)| {
            let mut names = Vec::new();
            rule.body[index].for_each_variable(&mut |variable| names.push(&rule.variables[variable].name));
            (relation, names)
        });
        if recursive.is_empty() {
            stratum.once.push(self.task(rule, rule.head, &[]));
        }
        for (delta, &(_, flow)) in recursive.iter().enumerate() {
            let version = |(rank, &(index, _)): (usize, &(usize, RelationId))| match rank.cmp(&delta) {
                std::cmp::Ordering::Less => (index, Version::All),
                std::cmp::Ordering::Equal => (index, Version::New),
                std::cmp::Ordering::Greater => (index, Version::Old),
            };
            let versions: Vec<_> = recursive.iter().enumerate().map(version).collect();
            let never_stops = recursive.len() == 1 && endless::counts_unchecked(self.program, rule);
            stratum.rounds.push(Task { delta: Some(flow), never_stops, ..self.task(rule, rule.head, &versions) });
        }
    }

    /// `versions` has those of the atoms that are still growing, by their place in the body.
    fn task(&mut self, rule: &Rule, target: FlowId, versions: &[(usize, Version)]) -> Task {
        let mut draft = Draft::new(rule.variables.clone(), rule.span);
        let body = self.body(&mut draft, &rule.body, versions, Vec::new());
        let query = draft.query(body, target, &self.graph.flows[target], rule.terms.clone());
        let query = self.hoist(&mut draft, query);
        draft.task(query)
    }

    /// Loads the inputs and facts of a relation, if it has any, and gives the task that adds them to `target`.
    fn load_into(&mut self, relation: RelationId, target: FlowId) -> Option<Task> {
        let declared = &self.program.relations[relation];
        if declared.inputs.is_empty() && declared.facts.is_empty() {
            return None;
        }
        let (name, columns) = (format!("{}:given", declared.name), declared.columns.clone());
        let flow = self.add_flow(Flow { name, order: (0..columns.len()).collect(), columns, merge: None });
        self.graph.loads.push(Load { relation, flow });
        Some(self.task(&self.copy_rule(relation, flow), target, &[]))
    }

    /// The rule that copies a flow with the columns of `relation`.
    fn copy_rule(&self, relation: RelationId, from: FlowId) -> Rule {
        let declared = &self.program.relations[relation];
        let variables = declared.columns.iter().map(|column| Variable { name: column.name.clone(), kind: column.kind });
        let all = 0..declared.columns.len();
        let atom = program::Atom { relation: from, arguments: all.clone().map(Argument::Variable).collect() };
        let (terms, body) = (all.map(Expr::Variable).collect(), vec![Literal::Atom(atom)]);
        Rule { head: relation, terms, aggregated: false, body, variables: variables.collect(), span: declared.span }
    }

    /// The tasks of a relation whose head sums, counts or takes a mean.
    fn total(&mut self, relation: RelationId, aggregate: program::HeadAggregate, rules: &[&Rule]) -> Vec<Task> {
        let (plain, mut items): (Vec<&Rule>, Vec<&Rule>) = rules.iter().partition(|rule| !rule.aggregated);
        let declared = &self.program.relations[relation];
        let copy;
        if !(plain.is_empty() && declared.inputs.is_empty() && declared.facts.is_empty()) {
            // These form one set first, so that a tuple that is given twice is one item.
            let set = self.plain_rows(relation, &plain);
            copy = self.copy_rule(relation, set);
            items.push(&copy);
        }
        let kind = declared.columns[aggregate.column].kind;
        if kind == Kind::Float {
            return vec![self.float_total(relation, aggregate, &items, declared.span)];
        }
        layout::fold_last(&mut self.graph.flows[relation], aggregate.column, merge_of(aggregate.function, kind));
        items.iter().map(|rule| self.task(rule, relation, &[])).collect()
    }

    /// Sums floats exactly in a flow of buckets, and gives the task that rounds each group.
    fn float_total(&mut self, relation: RelationId, fold: program::HeadAggregate, items: &[&Rule], span: Span) -> Task {
        let declared = &self.program.relations[relation];
        let mut key = declared.columns.clone();
        key.remove(fold.column);
        let buckets = self.add_fold(format!("{}:buckets", declared.name), key, fold.function, Kind::Float);
        let mut tasks = Vec::new();
        for rule in items {
            let mut draft = Draft::new(rule.variables.clone(), rule.span);
            let body = self.body(&mut draft, &rule.body, &[], Vec::new());
            let mut key = rule.terms.clone();
            let value = key.remove(fold.column);
            let query = self.fold_query(&mut draft, body, buckets, key, fold.function, value);
            tasks.push(draft.task(query));
        }
        self.add_stratum(buckets, tasks);

        let Rule { variables, terms, .. } = self.copy_rule(relation, buckets);
        let groups = Atom::over(buckets, (0..terms.len()).filter(|&column| column != fold.column));
        let finish = if fold.function == Fold::Mean { Finish::Mean } else { Finish::FloatSum };
        let lookup = Condition::Lookup { atom: groups.clone(), result: fold.column, finish };
        let mut draft = Draft::new(variables, span);
        let body = body::Body { atoms: vec![groups], conditions: vec![lookup] };
        let query = draft.query(body, relation, &self.graph.flows[relation], terms);
        draft.task(query)
    }
}
