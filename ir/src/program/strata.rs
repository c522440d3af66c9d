//! The order of evaluation: the strongly connected components of what relations read.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use super::{Program, RelationId, Stratum};

/// The strongly connected components of a graph.
pub struct Components {
    /// The nodes of each component, ascending. A component comes after those that it has edges to.
    pub members: Vec<Vec<usize>>,
    /// For each node, its index in `members`.
    pub index: Vec<usize>,
}

impl Components {
    /// `edges[node]` lists the nodes that `node` has an edge to.
    ///
    /// The components are in the order in which a depth-first search leaves them, if it takes nodes and edges in the order
    /// given. The values of ordinals and counters depend on that order. Nothing here recurses, so a chain may be any length.
    pub fn of(edges: &[Vec<usize>]) -> Components {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = edges.iter().map(|_| graph.add_node(())).collect();
        for (&from, targets) in nodes.iter().zip(edges) {
            graph.extend_with_edges(targets.iter().map(|&to| (from, nodes[to])));
        }
        let mut left_at = vec![0; edges.len()];
        let mut clock = 0;
        let mut search = DfsPostOrder::empty(&graph);
        for &root in &nodes {
            search.move_to(root);
            while let Some(node) = search.next(&graph) {
                clock += 1;
                left_at[node.index()] = clock;
            }
        }
        let numbers = |component: Vec<NodeIndex>| Vec::from_iter(component.into_iter().map(NodeIndex::index));
        let mut members: Vec<Vec<usize>> = kosaraju_scc(&graph).into_iter().map(numbers).collect();
        members.sort_by_cached_key(|component| component.iter().map(|&node| left_at[node]).max());
        let mut index = vec![0; edges.len()];
        for (place, component) in members.iter_mut().enumerate() {
            component.sort_unstable();
            component.iter().for_each(|&node| index[node] = place);
        }
        Components { members, index }
    }
}

impl Program {
    /// The strata of some ascending relations, by the current rules. What else they read does not count.
    pub fn strata_of(&self, relations: &[RelationId]) -> Vec<Stratum> {
        let reads = self.reads();
        let places =
            |&id: &RelationId| reads[id].iter().filter_map(|read| relations.binary_search(read).ok()).collect();
        let edges: Vec<Vec<usize>> = relations.iter().map(places).collect();
        let stratum = |members: Vec<usize>| Stratum {
            recursive: members.len() > 1 || edges[members[0]].contains(&members[0]),
            relations: members.into_iter().map(|place| relations[place]).collect(),
        };
        Components::of(&edges).members.into_iter().map(stratum).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_follow_the_order_of_nodes_and_edges() {
        let edges = [vec![4, 2, 1], vec![], vec![0, 3], vec![], vec![], vec![5]];
        assert_eq!(Components::of(&edges).members, [vec![4], vec![3], vec![1], vec![0, 2], vec![5]]);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let edges: Vec<Vec<usize>> = (1..200_000).map(|next| vec![next]).chain([vec![]]).collect();
        assert_eq!(Components::of(&edges).index[0], 199_999);
    }
}
