//! crepe as a second oracle. It fixes its rules when it is compiled, so the programs are fixed and the data is seeded.

use draupnir_tests::outcome::{Files, Outcome, Results};
use draupnir_tests::random::Random;
use draupnir_tests::seeds::check_seeds;
use draupnir_tests::value::Value;

use crate::check::check;

/// Each seed runs the engine under fifteen settings.
const SEEDS: u64 = 6;

/// The files of one run, and what crepe derives from them.
struct Trial {
    random: Random,
    nodes: usize,
    files: Files,
    results: Results,
}

impl Trial {
    fn new(seed: u64, most_nodes: usize) -> Self {
        let random = Random::new(seed);
        let nodes = random.within(most_nodes / 4..=most_nodes);
        Self { random, nodes, files: Files::new(), results: Results::default() }
    }

    /// Draws `percent` pairs for each hundred nodes, and writes them as a fact file.
    fn input(&mut self, name: &str, percent: usize) -> impl Iterator<Item = (i64, i64)> + use<> {
        let node = || self.random.below(self.nodes) as i64 - 5;
        let pairs: Vec<_> = (0..self.nodes * percent / 100).map(|_| (node(), node())).collect();
        let text: String = pairs.iter().map(|(from, to)| format!("{from}\t{to}\n")).collect();
        self.files.insert(format!("{name}.facts"), text.into_bytes());
        pairs.into_iter()
    }

    fn output<const ARITY: usize>(&mut self, name: &str, rows: impl Iterator<Item = [i64; ARITY]>) {
        self.results.outputs.insert(name.into(), rows.map(|row| row.map(Value::Number).to_vec()).collect());
    }

    fn check(self, program: &str) -> Result<(), String> {
        check(program, &self.files, &Outcome::Finished(self.results))
    }
}

mod reachability {
    use super::*;

    const PROGRAM: &str = "
        .decl edge, path, one_way(x: number, y: number)
        .input edge
        .output path, one_way
        path(x, y) :- edge(x, y).
        path(x, z) :- path(x, y), edge(y, z).
        one_way(x, y) :- path(x, y), !path(y, x).";

    crepe::crepe! {
        @input struct Edge(i64, i64);
        @output struct Path(i64, i64);
        @output struct OneWay(i64, i64);
        Path(x, y) <- Edge(x, y);
        Path(x, z) <- Path(x, y), Edge(y, z);
        OneWay(x, y) <- Path(x, y), !Path(y, x);
    }

    #[test]
    fn agrees() {
        check_seeds(SEEDS, |seed| {
            let (mut trial, mut oracle) = (Trial::new(seed, 100), Crepe::new());
            oracle.extend(trial.input("edge", 150).map(|(x, y)| Edge(x, y)));
            let (path, one_way) = oracle.run();
            trial.output("path", path.iter().map(|&Path(x, y)| [x, y]));
            trial.output("one_way", one_way.iter().map(|&OneWay(x, y)| [x, y]));
            trial.check(PROGRAM)
        });
    }
}

mod same_generation {
    use super::*;

    const PROGRAM: &str = "
        .decl parent, peer(x: number, y: number)
        .input parent
        .output peer
        peer(x, y) :- parent(p, x), parent(p, y), x != y.
        peer(x, y) :- parent(p, x), peer(p, q), parent(q, y).";

    crepe::crepe! {
        @input struct Parent(i64, i64);
        @output struct Peer(i64, i64);
        Peer(x, y) <- Parent(p, x), Parent(p, y), (x != y);
        Peer(x, y) <- Parent(p, x), Peer(p, q), Parent(q, y);
    }

    #[test]
    fn agrees() {
        check_seeds(SEEDS, |seed| {
            let (mut trial, mut oracle) = (Trial::new(seed, 80), Crepe::new());
            oracle.extend(trial.input("parent", 140).map(|(x, y)| Parent(x, y)));
            trial.output("peer", oracle.run().0.iter().map(|&Peer(x, y)| [x, y]));
            trial.check(PROGRAM)
        });
    }
}

mod points_to {
    use super::*;

    const PROGRAM: &str = "
        .decl address, copy, load, store, points(x: number, y: number)
        .input address, copy, load, store
        .output points
        points(p, o) :- address(p, o).
        points(p, o) :- copy(p, q), points(q, o).
        points(p, o) :- load(p, q), points(q, r), points(r, o).
        points(r, o) :- store(p, q), points(p, r), points(q, o).";

    crepe::crepe! {
        @input struct Address(i64, i64);
        @input struct Assign(i64, i64);
        @input struct Load(i64, i64);
        @input struct Store(i64, i64);
        @output struct Points(i64, i64);
        Points(p, o) <- Address(p, o);
        Points(p, o) <- Assign(p, q), Points(q, o);
        Points(p, o) <- Load(p, q), Points(q, r), Points(r, o);
        Points(r, o) <- Store(p, q), Points(p, r), Points(q, o);
    }

    #[test]
    fn agrees() {
        check_seeds(SEEDS, |seed| {
            let (mut trial, mut oracle) = (Trial::new(seed, 100), Crepe::new());
            oracle.extend(trial.input("address", 50).map(|(x, y)| Address(x, y)));
            oracle.extend(trial.input("copy", 70).map(|(x, y)| Assign(x, y)));
            oracle.extend(trial.input("load", 20).map(|(x, y)| Load(x, y)));
            oracle.extend(trial.input("store", 20).map(|(x, y)| Store(x, y)));
            trial.output("points", oracle.run().0.iter().map(|&Points(x, y)| [x, y]));
            trial.check(PROGRAM)
        });
    }
}

mod triangles_and_parity {
    use super::*;

    const PROGRAM: &str = "
        .decl edge, odd, even(x: number, y: number)
        .decl triangle(x: number, y: number, total: number)
        .input edge
        .output triangle, even
        triangle(x, y, x + y + z) :- edge(x, y), edge(y, z), edge(z, x), x < y.
        odd(x, y) :- edge(x, y), x % 4 = 0.
        even(x, z) :- odd(x, y), edge(y, z), y < z.
        odd(x, z) :- even(x, y), edge(y, z).";

    crepe::crepe! {
        @input struct Edge(i64, i64);
        @output struct Triangle(i64, i64, i64);
        @output struct Even(i64, i64);
        struct Odd(i64, i64);
        Triangle(x, y, x + y + z) <- Edge(x, y), Edge(y, z), Edge(z, x), (x < y);
        Odd(x, y) <- Edge(x, y), (x % 4 == 0);
        Even(x, z) <- Odd(x, y), Edge(y, z), (y < z);
        Odd(x, z) <- Even(x, y), Edge(y, z);
    }

    #[test]
    fn agrees() {
        check_seeds(SEEDS, |seed| {
            let (mut trial, mut oracle) = (Trial::new(seed, 100), Crepe::new());
            oracle.extend(trial.input("edge", 800).map(|(x, y)| Edge(x, y)));
            let (triangle, even) = oracle.run();
            trial.output("triangle", triangle.iter().map(|&Triangle(x, y, total)| [x, y, total]));
            trial.output("even", even.iter().map(|&Even(x, y)| [x, y]));
            trial.check(PROGRAM)
        });
    }
}
