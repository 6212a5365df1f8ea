"""Seeded random queries that mean the same in Spark and in DuckDB. Where they differ in words, `«Spark's¦DuckDB's»`."""

JOINS = ["join", "join", "left join", "right join", "full join", "left semi join", "left anti join", "cross join"]
LITERALS = {"k": "1 2 3 0", "g": "1 2 3 0", "s": "'a' 'b' 'ab' 'B'", "m": "0.25 0.50 -0.25 1.00"}
FRAMES = [
    "rows between 1 preceding and current row",
    "rows between unbounded preceding and 2 following",
    "rows between 3 following and 5 following",
    "range between 2 preceding and 1 following",
    "range between current row and unbounded following",
    "",
]


class Queries:
    """Every table and derived table has the columns k, g, s, m and d."""

    def __init__(self, rng, sizes):
        self.rng, self.pick, self.tables = rng, rng.choice, list(sizes)
        self.small = [table for table, rows in sizes.items() if rows < 13]
        self.modest = [table for table, rows in sizes.items() if rows < 500]

    def equals_a_literal(self, table, column):
        literal = self.pick(LITERALS[column].split())
        return self.pick([f"{table}.{column} = {literal}", f"{literal} = {table}.{column}"])

    def or_chain(self, table):
        column = self.pick("kgsm")
        return "(" + " or ".join(self.equals_a_literal(table, column) for _ in range(self.pick([2, 3]))) + ")"

    def simple_condition(self, table):
        negation = self.pick(["", "not "])
        return self.pick(
            [
                f"{table}.k > {self.rng.randrange(3)}",
                f"{self.rng.randrange(9)} >= {table}.g",
                f"{table}.g % 3 <> 1",
                f"{table}.s {negation}like 'a%'",
                f"{table}.m * 2 between -1 and 90",
                f"{table}.d < date '2026-03-01'",
                f"{table}.{self.pick('kgsmd')} is {negation}null",
                f"{table}.k {negation}in (1, 2, 5{self.pick(['', '', ', null'])})",
                f"coalesce({table}.g, 0) < 2",
                f"case when {table}.k > 0 then {table}.g % {table}.k else 1 end = 1",
                self.equals_a_literal(table, self.pick("kgsm")),
                f"{negation}{self.or_chain(table)}",
                f"not ({self.or_chain(table)} {self.pick(['and', 'or'])} {negation}{self.or_chain(table)})",
            ]
        )

    def equality(self, left, right, sign="="):
        ours, theirs = self.pick(["kk", "kk", "kg", "gk", "gg", "ss", "mm", "dd", "km"])
        offset = self.pick(["", "", "", " + 1"]) if ours in "kg" else ""
        return f"{left}.{ours}{offset} {sign} {right}.{theirs}"

    def inner(self, tables):
        name = f"q{self.rng.randrange(10**6)}"
        return name, f"from {self.relation(self.pick(tables))} {name} where {self.simple_condition(name)}"

    def value(self, outer):
        """A subquery that gives one integer."""
        inner, rows = self.inner(self.modest)
        link = self.pick([self.equality(inner, outer), f"{inner}.g = {outer}.k", f"{inner}.k < {outer}.k"])
        aggregate = f"{self.pick(['count', 'sum', 'min', 'max'])}({inner}.k)"
        having = self.pick(["count(*) < 2", "count(*) = 0", "count(*) > 1", f"sum({inner}.g) is null"])
        return self.pick(
            [
                f"(select {aggregate} {rows})",
                f"(select {aggregate} {rows} and {link})",
                f"(select {aggregate} {rows} and {link} having {having})",
                f"(select {inner}.k {rows} and {link} order by {inner}.k desc nulls last limit 1)",
                f"(select max(c) from (select count(*) as c {rows} and {link} group by {inner}.s) z)",
            ]
        )

    def subquery(self, outer):
        inner, rows = self.inner(self.modest)
        linked = f"{rows} and {self.equality(inner, outer)}" + self.pick(["", "", f" and {inner}.m <> {outer}.m"])
        negation, (deeper, deep_rows) = self.pick(["", "not "]), self.inner(self.small)
        return self.pick(
            [
                f"{negation}exists (select 1 {linked})",
                f"{negation}exists (select 1 {rows})",
                f"{negation}exists (select 1 {linked} limit 1 offset 1)",
                f"{negation}exists (select {inner}.s {linked} group by {inner}.s having count(*) > 1)",
                f"exists (select 1 {linked} and {negation}exists (select 1 {deep_rows} and {deeper}.k = {outer}.g))",
                f"{outer}.k {negation}in (select {inner}.g {rows})",
                f"{outer}.s {negation}in (select {inner}.s {rows} and {inner}.k = {outer}.k)",
                f"{outer}.g {negation}in (select {inner}.k {linked} order by {inner}.k nulls first limit 2)",
                f"{outer}.m < (select max({inner}.m) {rows})",
                f"{outer}.g >= {self.value(outer)}",
            ]
        )

    def condition(self, names):
        kinds = [self.simple_condition, self.simple_condition, self.subquery]
        a, b, c, d = (self.pick(kinds if n < 2 else kinds[:1])(self.pick(names)) for n in range(4))
        return self.pick([a, f"{a} and {b}", f"({a} or {b})", f"not ({a})", f"(({a} and {c}) or ({d} and {c}))"])

    def relation(self, table):
        computed = self.pick(
            ["k + 1", "k * 1", "k % 2", "1 + 1", "coalesce(k, 0)", "case when k > 1 then 1 else 2 end"]
        )
        derived = [
            f"(select * from {table} x where {self.simple_condition('x')})",
            f"(select k, count(*) as g, min(s) as s, max(m) as m, max(d) as d from {table} group by k)",
            f"(select * from {table} union all select * from {self.pick(self.modest)})",
            f"(select distinct k, g, s, m, d from {table})",
            f"(select {computed} as k, g, {self.pick(['s', chr(39) + 'a' + chr(39)])} as s, m, d from {table})",
            f"(select cast(k as smallint) as k, k as g, s, cast(m as decimal(30,2)) as m, d from {table})",
            f"(select k, count(*) over (partition by k) as g, s, m, d from {table})",
            f"(select * from {table} order by k nulls last, g nulls last, s nulls last, m nulls last, d nulls last limit 9)",
            "shared",
            "shared",
        ]
        return self.pick([table] * 12 + derived)

    def source(self):
        """What follows FROM, and the names that it has."""
        names, text = ["a0"], f"{self.relation(self.pick(self.tables))} a0"
        for name in (f"a{n}" for n in range(1, self.pick([1, 2, 2, 3, 3, 4, 5]))):
            kind, other, table = self.pick(JOINS), self.pick(names), self.pick(self.tables)
            tests = [self.equality(other, name)]
            if self.rng.random() < 0.25 or kind == "cross join":
                table, band = self.pick(self.small), f"{other}.k between {name}.g - 1 and {name}.k"
                tests = [self.pick([f"{other}.k < {name}.g", band, self.equality(other, name, "<=>")])]
            more = [
                self.equality(self.pick(names), name),
                self.simple_condition(self.pick([other, name])),
                f"{other}.m <= {name}.m",
                f"{other}.m >= {name}.m - 1 and {other}.m < {name}.m + 2",
            ]
            tests += self.rng.sample(more, self.pick([0, 0, 1, 2]))
            text += f" {kind} {self.relation(table)} {name}" + (
                "" if kind == "cross join" else " on " + " and ".join(tests)
            )
            names += [] if "semi" in kind or "anti" in kind else [name]
        return text + self.pick(["", f" where {self.condition(names)}"]), names

    def nested_forms(self, source, a, c, k):
        """Arrays, maps and structs pass through groups, joins and sorts, and come out as plain values."""
        array, struct = (
            f"«array¦list_value»({k}, 1)",
            f"«named_struct('a', {a}, 'c', {c})¦struct_pack(a := {a}, c := {c})»",
        )
        rows, first = f"(select {array} as l, {struct} as n from {source}) z", "z.l[«0¦1»]"
        small = (
            f"(select «array¦list_value»(g, 1) as l, «map('a', s)¦map(['a'], [s])» as m from {self.pick(self.small)}) y"
        )
        known = f"filter (where {k} is not null)"
        aggregates = [
            f"«array_join(sort_array(collect_list({k})), ',')¦coalesce(array_to_string(list_sort(list({k}) {known}), ','), '')»",
            f"«size(collect_set({a}))¦count(distinct {a})»",
            f"«approx_count_distinct({a})¦count(distinct {a})»",
            f"«count(distinct {k}, {a})¦count(distinct ({k}, {a})) filter (where {k} is not null and {a} is not null)»",
            f"cast(2 * «percentile¦quantile_cont»({k}, 0.5) as bigint)",
            f"max_by({k} + 1, {k})",
            f"min_by({a}, {a})",
        ]
        return [
            f"select z.n.a, z.n.c, {first}, count(*) from {rows} group by z.n, z.l",
            f"select z.n.c, e from {rows}« lateral view explode(l) x as e¦, unnest(l) x(e)»",
            f"select z.n.a, y.m['a'] from {rows} {self.pick(['', 'left', 'full'])} join {small} on z.l = y.l",
            f"select {first}, dense_rank() over (order by z.n.c nulls first), z.n.a from (select distinct * from {rows}) z",
            f"select {c}, {', '.join(self.rng.sample(aggregates, 3))} from {source} group by {c}",
        ]

    def query(self):
        """Returns a query for the number of rows that are joined, and the query itself."""
        table, (source, names) = self.pick(self.small), self.source()
        shared = self.pick(
            [
                f"select * from {table}",
                f"select k, sum(g) as g, s, min(m) as m, min(d) as d from {table} group by k, s",
            ]
        )
        a, b, c, k = (f"{self.pick(names)}.{self.pick(columns)}" for columns in ("kgsmd", "kgm", "sd", "k"))
        operator = self.pick(["union", "except", "intersect", "except all", "intersect all"])
        sets = self.pick([f"rollup({b}, {c})", f"cube({b}, {c})", f"grouping sets (({b}), ({c}), ({b}, {c}))"])
        over = f"over (partition by {c} order by {k} {self.pick(['asc', 'desc'])} nulls {self.pick(['first', 'last'])}"
        other = self.pick(self.tables)
        forms = [
            f"select {a}, {b}, {c} from {source}",
            f"select {self.pick(names)}.* from {source}",
            f"select distinct {a}, {c} from {source}",
            f"select {a}, {self.value(self.pick(names))} from {source}",
            f"select {a}, case when {self.subquery(self.pick(names))} then 1 else 0 end from {source}",
            f"select count(*), sum({b}), min({c}), count(distinct {a}) from {source}",
            f"select {c}, count(distinct {a}), sum(distinct {b}), sum({k}), max({a}) from {source} group by {c}",
            f"select {a}, count({c}), sum({b}) from {source} group by {a} having count(*) > {self.rng.randrange(2)}",
            f"select upper({names[-1]}.s), {k}, count(*), sum(a0.g), max(a0.m) from {source} group by 1, 2",
            f"select {a} as x, {b} as y from {source} order by x desc nulls last, y nulls first limit 90",
            f"select {a} as x, {b} as y from {source} order by y nulls last, x desc nulls first",
            f"select {b}, {c}, count(*), max({a}), grouping({c}) from {source} group by {sets} having count(*) > 0",
            f"select {b}, count(distinct {a}) from {source} group by {sets} having count(*) > 0",
            f"select {k} as y from {source} union all select g from {other} order by y nulls first limit 5 offset 3",
            f"select {k}, rank() {over}), dense_rank() {over}), count(*) over () from {source}",
            f"select {k}, {c}, row_number() {over}), lag({k}) {over}), ntile(3) {over}), lead({k}, 2) {over}) from {source}",
            f"select {k}, {c}, {self.pick(['sum', 'max', 'count'])}({k}) {over} {self.pick(FRAMES)}) from {source}",
            f"select {c} from {source} {operator} select {c[-1]} from {other}",
            *self.nested_forms(source, a, c, k),
        ]
        count = f"select count(*) from (select 1 from {source} limit 30001)"
        return (f"with shared as ({shared}) {sql}" for sql in (count, self.pick(forms)))
