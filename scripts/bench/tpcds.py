"""The 118 TPC-DS queries in Spark's wording, beside DuckDB. Their text is the TPC's, so it is fetched and not kept here."""

import re
import statistics
import subprocess

import duckdb
from data import FOLDER
from measure import heading, output_of, race, row, timed
from tpch import OUT, commands_for, have_same_rows

NULLS_AS_IN_SPARK = """set default_null_order = 'nulls_first_on_asc_last_on_desc';
create macro concat(a, b) as a || b, (a, b, c) as a || b || c;
"""


def queries() -> dict[str, str]:
    files = (FOLDER / "tpcds-queries").glob("**/q*.sql")
    in_order = sorted(files, key=lambda file: (int(re.findall(r"\d+", file.stem)[0]), file.stem))
    texts = {file.stem[1:]: re.sub("--.*", "", file.read_text()).strip().rstrip(";") for file in in_order}
    # The generator follows a later edition, which renamed this column.
    return {name: re.sub(r"c_last_review_date\b", "c_last_review_date_sk", text) for name, text in texts.items()}


def tables(scale: float, form: str) -> tuple[str, str]:
    """mrjoin's declarations, and DuckDB's views."""
    folder, ours, theirs = FOLDER / f"tpcds-sf{scale:g}", "", NULLS_AS_IN_SPARK
    if not folder.exists():
        part = folder.with_suffix(".part")
        subprocess.run(
            ["tpcgen-cli", "tpcds", "parquet", "-q", "--overwrite", "-s", f"{scale:g}", "-o", part], check=True
        )
        part.rename(folder)
    for file in folder.glob("*.parquet"):
        columns = {name: kind for name, kind, *_ in duckdb.execute(f"describe from '{file}'").fetchall()}
        place, storage, source = file, "stored as parquet", f"'{file}'"
        if form == "text":
            place, storage = (
                file.with_suffix(".tsv"),
                "row format delimited fields terminated by '\\t' null defined as ''",
            )
            source = f"read_csv('{place}', delim='\t', quote='', header=false, auto_detect=false, columns={columns})"
            if not place.exists():
                duckdb.execute(
                    f"copy (from '{file}') to '{place}' (format csv, delimiter '\t', header false, quote '')"
                )
        listed = ", ".join(f"{name} {re.sub('VARCHAR|^TIME$', 'string', kind)}" for name, kind in columns.items())
        ours += f"create external table {file.stem} ({listed}) {storage} location '{place}';\n"
        theirs += f"create view {file.stem} as from {source};\n"
    return ours, theirs


def in_duckdbs_words(query: str) -> str:
    # DuckDB divides decimals as doubles, in which equal ratios may differ and so get different ranks.
    query = re.sub(r"(?i)order by (\w+_ratio)\b", r"order by round(\1, 13)", query)
    return re.sub(r"(?i)\b(returns|at)\b(?=\s*[,)\n]|\s+(?:from|as)\b)", r'"\1"', query.replace("`", '"'))


def suite(form: str, scale: int, repeats: int) -> None:
    declarations, views = tables(scale, form)

    def commands(query: str, flags: str = "") -> dict[str, str]:
        return commands_for(declarations + query, views, in_duckdbs_words(query), flags)

    def check(name: str, query: str, flags: str) -> None:
        """A LIMIT may cut through ties, so rows that differ are compared again without it."""
        if not have_same_rows(OUT / "ours.tsv", OUT / "theirs.tsv"):
            race(commands(re.sub(r"(?i)limit\s+100\s*$", "", query), flags), 1)
        if not have_same_rows(OUT / "ours.tsv", OUT / "theirs.tsv"):
            raise SystemExit(f"query {name} {flags} gives other rows than DuckDB: compare the files in {OUT}")

    columns = ("Query", "mrjoin s", "DuckDB s", "DuckDB / mrjoin", "Peak MiB with `--memory 256m`")
    heading(f"TPC-DS from {form}, scale factor {scale}", *columns)
    # The first query would otherwise bring the files into the page cache for its peer.
    output_of(f"cat {FOLDER}/tpcds-sf{scale}/*.{'tsv' if form == 'text' else form} >/dev/null")
    ratios = []
    for name, query in queries().items():
        ours, theirs = race(commands(query), repeats).values()
        check(name, query, "")
        peak = ""
        if scale == 1:
            peak = f"{timed(commands(query, '--memory 256m')['mrjoin']).peak_mib:.0f}"
            check(name, query, "--memory 256m")
        ratios.append(theirs.seconds / ours.seconds)
        row(name, *(f"{figure:.2f}" for figure in (ours.seconds, theirs.seconds, ratios[-1])), peak)
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", "")
