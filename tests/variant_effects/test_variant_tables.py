import gzip

import pytest
from helpers import ONE_SITE, SAVED_AGAIN, other_strand, run, vcf_text, write_fasta

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.variant_effects import table as variant_table

PLACES = range(1001, 1013)
SNVS = [(pos, ONE_SITE[pos - 1], "AC"[ONE_SITE[pos - 1] in "AG"]) for pos in PLACES]


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return write_fasta(tmp_path_factory.mktemp("genome") / "g.fa", dict.fromkeys(["chr21", "chr22", "chrX"], ONE_SITE))


@pytest.fixture
def score(cnn, genome, tmp_path):
    def of_text(text):
        (tmp_path / "table").write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(tfscan.variants(tmp_path / "table", [cnn], genome))

    return of_text


def table(header, row):
    """In every second row, the effect allele is REF."""
    lines = [
        row.format(n=n, pos=pos, start=pos - 1, ref=ref, alt=alt, effect=(alt, ref)[n % 2], other=(ref, alt)[n % 2])
        for n, (pos, ref, alt) in enumerate(SNVS)
    ]
    return "\n".join([header, *lines, ""])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("chromosome\tbase_pair_location\teffect_allele\tother_allele\tp_value", "21\t{pos}\t{effect}\t{other}\t1e-9"),
        ("SNP\tCHR\tBP\tGENPOS\tALLELE1\tALLELE0\tBETA", "rs{n}\t21\t{pos}\t0.13\t{effect}\t{other}\t0.1"),  # BOLT-LMM
        ("CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ", "21 {pos} rs{n} {other} {effect} 0.2"),  # REGENIE
        ("CHR\tPOS\tMarkerID\tAllele1\tAllele2\tAF_Allele2", "21\t{pos}\trs{n}\t{other}\t{effect}\t0.2"),  # SAIGE
        ("#CHROM\tPOS\tID\tREF\tALT\tA1\tBETA", "21\t{pos}\trs{n}\t{ref}\t{alt}\t{effect}\t0.1"),  # PLINK 2
        (" CHR   SNP     BP   A1   A2   P ", "  21  rs{n}   {pos}    {effect}    {other}   0.5 "),  # PLINK 1
        ("MarkerName\tAllele1\tAllele2\tEffect", "21:{pos}\t{effect}\t{other}\t0.1"),  # METAL
        ("#chrom\tpos\tref\talt\trsids\tpval", "21\t{pos}\t{other}\t{effect}\t\t0.1"),
        ("## by hand\nMy hits\n,Chr,Position (hg19),EA,NEA", "{n},21.0,{pos}.0,{effect},{other}"),
        ('"CHR" "BP" "A1" "A2"', '"{n}" 21 {pos} "{effect}" "{other}"'),  # R's write.table
        ("hm_chrom hm_pos hm_other_allele hm_effect_allele chr pos ea oa", "21 {pos} {other} {effect} 21 7 A C"),
        ("SNP,CHR,BP,A1,A2", "#N/A,21,{pos},{effect},{other}"),
        ("variant\tminor_allele\tbeta", "21:{pos}:{other}:{effect}\t{ref}\t0.1"),
        ("gene_id\tvariant_id\tslope", "ENSG1\tchr21_{pos}_{other}_{effect}_b38\t0.1"),  # GTEx
        ("Chromosome\tStart\tEnd\tref\talt", "chr21\t{start}\t{pos}\t{other}\t{effect}"),
        ("Chr\tStart\tEnd\tRef\tAlt", "21\t{pos}\t{pos}\t{other}\t{effect}"),  # ANNOVAR
    ],
)
def test_a_table_scores_as_the_vcf_does_and_repeats_its_effect_allele(header, row, score, monkeypatch):
    monkeypatch.setattr(variant_table, "ROWS_AT_ONCE", 5)
    expected, rows = score(vcf_text(*(("21", *snv) for snv in SNVS))), score(table(header, row))
    assert [(row.pos, *row[3:12]) for row in rows] == [(row.pos, *row[3:12]) for row in expected]
    assert [row.effect_allele for row in rows] == [snv[2 - n % 2] for n, snv in enumerate(SNVS)]
    assert {row.status for row in rows} == {"ok"} and expected[0].effect_allele is None


@pytest.mark.parametrize("save", [*SAVED_AGAIN.values(), lambda text: gzip.compress(text.encode()), str.lower])
def test_a_table_is_the_same_however_it_is_saved(save, score):
    text = table("chr\tpos\tea\toa", "21\t{pos}\t{effect}\t{other}")
    assert score(save(text)) == score(text)


def test_a_row_that_cannot_be_placed_says_why(score):
    assert ONE_SITE[1002:1007] == "GCCAC"
    odd = {
        "21 1005 G A": "other_strand",
        "21 1005 A T": "ref_mismatch",
        "21 1005 G C": "ok",
        "21 1005 C CTT": "ok",
        "21 1005 CTT C": "ok",
        "21 1005 C CA": "ambiguous_ref",
        "21 1005 I D": "symbolic",
        "21 NA A C": "no_position",
        "23 1005 T C": "ok",
        "7 1005 T C": "unknown_record",
    }
    rows = score("\n".join(["chr pos a1 a2", *odd]))
    assert [row.status for row in rows] == list(odd.values())
    assert rows[3][3:12] == rows[4][3:12] and rows[3][3:5] == ("C", "CTT")
    assert score("chr pos ref alt\n21 1005 CA C")[0][3:5] == ("CA", "C")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr pos ref alt\n21 1005 CT C", [("CT", "C", "ref_mismatch", "C")]),  # and no insertion
        ("chr pos ref alt a1\n21 1005 C G T", [("C", "G", "third_allele", "T")]),
        ("chr pos ref alt a1\n21 1005 C G,T T", [("C", "T", "ok", "T")]),
        ("chr pos ref alt\n21 1005 C G,T", [("C", "G", "ok", "G"), ("C", "T", "ok", "T")]),
        ("chr pos ref ea\n21 1005 C C\n21 1005 C T", [("C", ".", "no_alt", "C"), ("C", "T", "ok", "T")]),
        ("MarkerName a1 a2\n21:1005:C:G t c\n21:1005 c a", [("C", "T", "ok", "T"), ("C", "A", "ok", "C")]),
        ("CHROM POS REF ALT PROVISIONAL_REF? A1\n21 1005 CA C Y C", [("CA", "C", "ambiguous_ref", "C")]),
        ("variant,ea,beta\n21:1005:C:G,C,1", [("C", "G", "ok", "C")]),
        ("chr start end a1 a2\n21 1004 1005 C CT", [("CT", "C", "no_position", "C")]),
        ("chr start end ref alt\n21 1004 1006 CA C", [("CA", "C", "ok", "C")]),
    ],
)
def test_a_rows_alleles_come_from_that_row_alone(text, expected, score):
    assert [(row.ref, row.alt, row.status, row.effect_allele) for row in score(text)] == expected


def test_another_assembly_is_refused_and_the_other_strand_is_not(score):
    def text(shift, turn):
        pairs = (
            (pos, ONE_SITE[pos - 1] + ONE_SITE[pos - 1].translate(str.maketrans("ACGT", "GTAC")))
            for pos in range(300, 400)
        )
        return "chr pos a1 a2\n" + "".join(f"21 {pos + shift} {' '.join(turn(pair))}\n" for pos, pair in pairs)

    assert {row.status for row in score(text(0, other_strand))} == {"other_strand"}
    with pytest.raises(TfscanError, match="another assembly"):
        score(text(777, str))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chr\tpos\teffect_allele\n21\t1005\tT", "needs a header with chrom, pos, and either"),
        ("MarkerName,my_allele,beta\n21:1005:C:T,C,1", "'my_allele' holds alleles"),
        ("SNP\tA1\tA2\nrs1\tA\tC", "line 2: 'rs1' does not say where"),
        ("chr,pos,a1,a2\n" + "21,1005,T,C\n" * 7 + "21,1.23E+06,T,C", "line 9: the position '1.23E\\+06'"),
        ("chrom\tstart\tend\tref\talt\n21\t1000\t1005\tC\tT", "do not span"),
    ],
)
def test_an_unclear_table_is_refused(text, cause, score, monkeypatch):
    monkeypatch.setattr(variant_table, "ROWS_AT_ONCE", 5)
    with pytest.raises(TfscanError, match=cause):
        score(text)


def test_a_table_comes_from_a_pipe_too_but_is_not_written_back(genome, tmp_path):
    command = ["variants", "-", "--genome", genome, "--tf=CTCF", "--arch=kmer-cnn"]
    done = run(*command, input="chr pos a1 a2\n21 1005 c t\n21 NA A G\n")
    header, first, second = (line.split("\t") for line in done.stdout.splitlines())
    assert header[-3:] == ["effect", "p_value", "effect_allele"] and "'a1' as the effect allele" in done.stderr
    assert (first[3:5], first[-1], second[1], len(second)) == (["C", "T"], "C", "NA", 13) and float(first[10]) < 0
    assert "is a table" in run(*command, "--out", tmp_path / "o.vcf", input="chr pos a1 a2\n", status=1).stderr
