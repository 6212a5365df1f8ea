//! What a query means, where no peer can say: tables that nobody declared, names, mistakes and the account.

use crate::util::Dir;

fn shop() -> Dir {
    let dir = Dir::new();
    dir.write("o.csv", "id,product,Qty,day\n1,7,9,2026-01-31\n2,007,10,2026-02-01\n3,8,100,\n")
        .write("p.csv", "product,name\n7,nut\n007,bolt\n9,gear\n")
        .write("n.csv", "id,w\n1,1.5\n2,2.25\n");
    dir
}

#[test]
fn using_gives_the_key_once_and_first() {
    shop()
        .sql("select * from 'o.csv' full join 'p.csv' using (product) where product <> '7'", "")
        .gives("product,id,Qty,day,name\n007,2,10,2026-02-01,bolt\n8,3,100,,\n9,,,,gear\n");
}

#[test]
fn text_becomes_a_value_only_where_it_is_computed_with() {
    let dir = shop();
    dir.sql("select w from 'n.csv'", "").prints("w\n1.5\n2.25\n");
    dir.sql("with t as (select w as x from 'n.csv') select x from t order by x desc", "")
        .prints("x\n2.25\n1.5\n");
    dir.sql("select max(qty) as m, max(day + interval 1 month) as d from 'o.csv'", "")
        .prints("m,d\n100,2026-03-01\n");
    dir.sql("select id from 'o.csv' where qty > (select min(qty) from 'o.csv') and qty in (select w + 7.75 from 'n.csv')", "").prints("id\n2\n");
}

#[test]
fn sorting_by_a_key_does_not_change_what_it_joins() {
    let dir = shop();
    dir.write("k.csv", "k\n7\n10\n");
    dir.sql("select k, name from 'k.csv' join 'p.csv' on k = product order by k", "")
        .prints("k,name\n7,nut\n");
}

#[test]
fn a_late_value_that_does_not_fit_is_never_rounded() {
    let dir = Dir::new();
    dir.sh("{ echo n; seq 200000; echo 1.5; seq 300000; } >t.csv").ok();
    dir.sql("select sum(n) from 't.csv'", "").fails(4, "t.csv: line 200002").says("CAST(n AS");
    dir.sql("select sum(cast(n as decimal(9,1))) as s from 't.csv'", "").prints("s\n65000250001.5\n");
}

#[test]
fn bytes_in_any_encoding_pass_unchanged() {
    let dir = Dir::new();
    dir.write("g", b"\xB0\xA1\t1\n\xB0\xA2\t2\n\xB0\xA1\t3\n");
    dir.sql("select k, sum(n) from 'g' t(k, n) group by k order by 2", "| od -An -tx1")
        .prints(" b0 a2 09 32 0a b0 a1 09 34 0a\n");
    dir.sql("select * from 'g'", "-o g.parquet").fails(4, "not UTF-8");
}

#[test]
fn an_alias_may_have_its_columns_name() {
    let sql =
        "select product, sum(qty) qty from 'o.csv' group by product having qty > 9 order by sum(qty) desc";
    shop().sql(sql, "").prints("product,qty\n8,100\n007,10\n");
}

#[test]
fn an_alias_is_not_taken_for_a_header() {
    Dir::new().write("t", "n\t1\nb\t2\n").sql("select count(*) as n from 't' order by n", "").prints("2\n");
}

#[test]
fn a_mistake_gets_its_place_and_the_nearest_name() {
    let dir = shop();
    for (sql, words) in [
        ("select id,\n  qtty from 'o.csv'", "line 2, column 3: there is no column qtty (the nearest is qty)"),
        (
            "select lenght(id) from 'o.csv'",
            "line 1, column 8: there is no function lenght (the nearest is length)",
        ),
        ("select id from 'o.csv' where", "the statement ends"),
        ("select id from 'o.csv' o join 'n.csv' n on true", "several tables have a column id"),
        ("select id from (select o.id, n.id from 'o.csv' o, 'n.csv' n) t", "several columns are called id"),
        ("select '${day}'", "line 1, column 9: the variable day is not set"),
        ("select * from 'o.csv' lateral view explode(id) t as x", "explode"),
        ("select 1 as a union all by name select 2 as b", "BY NAME"),
        ("create table t as select 1 as a", "mrjoin hive"),
        ("select nosuch, nofunction(id) from 'o.csv'", "there is no function nofunction"),
        ("select nosuch.o.id from 'o.csv' o", "there is no column nosuch.o.id"),
        ("set spark.sql.ansi.enabled=false", "would change results"),
    ] {
        dir.sql(sql, "").fails(2, words);
    }
    dir.sql("select (select id from 'n.csv')", "").fails(4, "several rows");
    dir.sql("select 1", "--on 2").fails(2, "cannot be used with");
}

#[test]
fn the_account_has_each_table_and_join() {
    let dir = shop();
    let sql = "select name from 'o.csv' o left join 'p.csv' p on o.product = p.product where qty > 9";
    dir.sql(sql, "--report r.json")
        .gives("name\nbolt\n\n")
        .says("table o.csv: 3 read, 1 filtered\n")
        .says("left join of o.csv with p.csv: left 2 read, 1 matched, 1 unmatched (such as \"8\")");
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(dir.path("r.json")).unwrap()).unwrap();
    assert_eq!(["left", "right"].map(|side| &report["account"]["joins"][0][side]["unmatched"]), [1, 2]);
    dir.sql(sql, "--min-matched 60% -o out").fails(9, "1 of 2 left rows matched");
    dir.sql(sql, "--report p.csv").fails(8, "would replace the input");
    dir.write("p.csv", "product,name\n7,a\n7,b\n")
        .sql(sql, "--unique right")
        .fails(9, "repeats the key \"7\"");
}

#[test]
fn a_misread_file_stops_a_query_too() {
    let dir = Dir::new();
    dir.write("a", "x\t1\ny\t2\n").write("quoted", "\"x\"\t1\n\"y\"\t2\n").write("upper", "X\t1\nY\t2\n");
    let join = |other: &str| format!("select * from 'a' a(k, v) join '{other}' b(k, w) on a.k = b.k");
    dir.sql(&join("quoted"), "").fails(4, "--quotes");
    dir.sql(&join("upper"), "").fails(4, "--ignore case");
    dir.sql(&join("upper"), "--ignore case").gives("x\t1\tX\t1\ny\t2\tY\t2\n");
    dir.write("t.csv", "id,n\n1,2\n2,3\n3,4\nTotal,9\n")
        .sql("select sum(n) from 't.csv'", "")
        .fails(4, "footer of totals");
}

#[test]
fn declared_text_is_read_as_hive_reads_it() {
    let dir = Dir::new();
    for (storage, text, expected) in [
        (
            r"row format delimited fields terminated by ',' escaped by '\\' null defined as 'nil'",
            "a\\,b,nil\n\nx,y,z\n",
            "a,b|-\n|-\nx|y\n",
        ),
        ("row format serde 'org.apache.hadoop.hive.serde2.OpenCSVSerde'", "\"a,b\",\"\\\"\"\n", "a,b|\"\n"),
        (
            "row format serde 'x.MultiDelimitSerDe' with serdeproperties ('field.delim'='::')",
            "a:b::c\n",
            "a:b|c\n",
        ),
        ("tblproperties ('skip.footer.line.count'='1')", "a\x01b\nend\n", "a|b\n"),
    ] {
        let sql = format!("create table t (a string, b string) {storage} location 't'; select * from t");
        dir.write("t", text).sql(&sql, "--output-delimiter pipe --fill -").prints(expected);
    }
    let sql = "create table t (n int) location 't'; select sum(n) from t";
    dir.write("t", "1\nx\n").sql(sql, "--bad-rows pad").prints("1\n");
}

#[test]
fn a_subquery_or_a_join_chooses_partitions() {
    let dir = Dir::new();
    dir.write("t/day=1/a", "never read\n").write("t/day=2/a", "5\n").write("days", "2\n");
    let declare = "create table t (n int) partitioned by (day int) location 't'; create table days (d int) location 'days';";
    dir.sql(&format!("{declare} select n from t where day = (select max(d) from days)"), "").prints("5\n");
    dir.sql(&format!("{declare} select n from t join days on day = d"), "").prints("5\n");
}

#[test]
fn standard_input_can_be_read_twice() {
    Dir::new()
        .sh(r#"seq 3 | mrjoin run -e "select count(*) from '-' a, '-' b where a._c0 <= b._c0""#)
        .prints("6\n");
}

#[test]
fn a_terminal_gets_an_aligned_table_cut_short() {
    let dir = Dir::new();
    dir.write("q", "select n + 0 as number, '\\033' as e from 't' t(n)");
    let shown =
        dir.sh("seq 100 >t; script -qec 'mrjoin run -q -f q' /dev/null").ok().stdout.replace('\r', "");
    assert!(
        shown.starts_with("number  e\n------  ------\n     1  \\u{1b}\n")
            && shown.contains("and 60 more rows"),
        "{shown}"
    );
}

#[test]
fn a_viewfs_path_follows_its_link() {
    let dir = Dir::new();
    dir.write("data/t", "1\n");
    let link = format!(
        "<name>fs.viewfs.mounttable.all.link./sales</name><value>file://{}</value>",
        dir.path("data").display()
    );
    dir.write("tmp/core-site.xml", format!("<configuration><property>{link}</property></configuration>"));
    dir.sql("select * from 'viewfs://all/sales/t'", "").prints("1\n");
    dir.sql("select * from 'viewfs://all/salesmen'", "").fails(2, "not inside one link");
}

#[test]
fn a_metastore_that_cannot_be_used_is_named() {
    let (dir, closed) =
        (Dir::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    dir.sql("select * from t", &format!("--metastore thrift://{closed}"))
        .fails(10, &format!("{closed} cannot be reached"));
}

#[test]
fn two_tables_give_the_same_rows_in_the_cores_loop() {
    let dir = Dir::new();
    dir.write(
        "a.csv",
        "k,v,w\n1,\\N,\"\"\n2,\"x,\\N\",\n\\N,y,z\n,y,z\n\n\"\",e,e\n4,\"two\nlines\",5\" disk\n",
    );
    dir.write("b.csv", "k,u\n1,p\n1,\\N\n3,q\n,r\n\"\",e\n4,s\n");
    for join in ["inner", "left", "right", "full", "left semi", "left anti"] {
        let sql = format!("select * from 'a.csv' a {join} join 'b.csv' b on a.k = b.k");
        // A LIMIT is more than flags can say.
        let general = dir.sql(&format!("{sql} limit 99"), "").ok();
        dir.sql(&sql, "").gives(&general.stdout).says("table a.csv: 7 read, 1 skipped-blank\n");
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    let dir = shop();
    dir.write("amounts.csv", "n,day\n900,1/5/2026\n\"1,200\",12/31/2025\n")
        .write("twice.csv", "id,v,v\n1,2,3\n");
    dir.write("total.csv", "id,name,n\n1,a,5\n2,b,6\n3,c,7\n,Total,18\n");
    for (sql, code, words) in [
        ("select max(n) from 'amounts.csv'", 4, "1,200"),
        ("select n from 'amounts.csv' where day > '2026-01-01'", 4, "1/5/2026"),
        ("select v from 'twice.csv'", 2, "no column v"),
        ("select sum(n) from 'total.csv'", 4, "footer of totals"),
        ("select upper(id) over () from 'n.csv'", 2, "no aggregate"),
    ] {
        dir.sql(sql, "").fails(code, words);
    }
}

#[test]
fn a_first_row_of_words_above_words_is_never_guessed_at() {
    let dir = Dir::new();
    dir.write("cities", "Kansas City\tMissouri\nOslo\tNorway\nLund\tSweden\n")
        .write("pop", "Oslo\t1\nKansas City\t2\n");
    dir.sql("select count(*) from 'cities'", "").fails(4, "--header or --no-header");
    dir.sql("select count(*) from 'cities'", "--no-header").prints("3\n");
    dir.sh("mrjoin run cities pop --how semi -o s.parquet; mrjoin run -e \"select count(*) from 's.parquet'\" --no-output-header").prints("2\n");
    dir.write("kv", "status\tx9\nowner\ty7\n").write("st.csv", "id,status\n1,a\n2,b\n");
    dir.sql("select id from 'st.csv' s where (select count(*) from 'kv') = 2 and status is not null", "")
        .fails(4, "kv: line 1");
}
