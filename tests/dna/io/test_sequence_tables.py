"""Lines that could be misread give the right strand or a message, and never vanish."""

import pytest
import xlsxwriter

import junctura
from junctura.dna.io.sequence_files import read_sequence_text


def outcomes(text):
    """Each row's strand, or the line that its problem names."""
    rows = read_sequence_text(text, "x").select("sequence", "problem").rows()
    return [int(why.split(":")[0].split()[-1]) if why else strand for strand, why in rows]


def check(text, expected, cause):
    assert outcomes(text) == expected
    for problem in read_sequence_text(text, "x")["problem"].drop_nulls():
        assert cause in problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sequence,conductance (nS)\nAAAA,1,9\nCCCC,2,5", [2, 3]),
        ("sequence,G,\nAAAA,1,9,\nCCCC,2,", [2, "CCCC"]),
        ("name,sequence,G\nwt, A,ACGT,1\nb,GGCC,2\nc,GGCA,2", [2, "GGCC", "GGCA"]),
        ("name,sequence,G\na,b,ACGT,1\nc,d,GGCC,2", [2, 3]),
        ("sequence;G\nAAAA;1;9\nCCCC;2,5", [2, "CCCC"]),
        ("sequence,G,\nAAAA,1,checked\nCCCC,2,", ["AAAA", "CCCC"]),
        ('sequence,G\nAAAA,"1,9",\nCCCC,2,', ["AAAA", "CCCC"]),
    ],
)
def test_rows_wider_than_the_header(text, expected):
    check(text, expected, "more cells than the header")


def test_a_wide_row_gives_no_value():
    rows = read_sequence_text("sequence,G\nAAAA,1,9\nCCCC,2.5", "x")
    assert rows.drop("file", "position", "name", "sequence", "problem").rows() == [(None,), (2.5,)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5'-ACGTACGT\nACGTAAAA-3'", ["ACGTACGTACGTAAAA"]),
        ("GG\n3'-AAC\nGGG\nTTA-5'\nCC", ["GG", "ATTGGGCAA", "CC"]),
        ("wt 5'-ACGT\nAAAA-3'\nm1 5'-GGCC\nTT-3'", ["ACGTAAAA", "GGCCTT"]),
        ("5'-AAC GTA\nGGC TT-3'", ["AACGTAGGCTT"]),
        ("5'-AACG\nTA-3'\n3'-TTGC\nAT-5'", ["AACGTA"]),
        ("5'-AACG\n5'-GGCA", ["AACG", "GGCA"]),
        ("5'-AACG\n\nGGCA-3'", [1, 3]),
        ("a,5'-AACG\nb,GGCA-3'", [1, 2]),
        ("5'-AACG\n3'-TTGC\nGGCA-3'\nCCGT-5'", [1, 2, 3, 4]),
    ],
)
def test_wrapped_strands(text, expected):
    check(text, expected, "Put each strand on one line")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sequences written 3' to 5'\nAACG\n5'-GGGA-3'", ["GCAA", "GGGA"]),
        ("3'-5'\nAACG", ["GCAA"]),
        ("# all 3′→5′\nAACG", ["GCAA"]),
        ("Batch 2, written 3 prime to 5 prime\n\nname,sequence\na,AACG", ["GCAA"]),
        ("Sequences written 3' to 5'\nwt AACG\nm1 GGGA", ["GCAA", "AGGG"]),
        ("Written 3' to 5'\n>a\nAACG\n>b\nGGGA", ["GCAA", "AGGG"]),
        ("name,sequence\n,(3'-5')\na,AACG", ["GCAA"]),
        ("name,bottom strand (3'-5')\na,AACG", ["GCAA"]),
        ("Sequences (3' to 5'):\nAACG, GGGA, TTTA", ["GCAA", "AGGG", "ATTT"]),
        ("name,seq_3to5\na,AACG", ["GCAA"]),
        ("5' to 3':\nAACG\n3' to 5':\nAACG\n5' to 3':\nGGGA", ["AACG", "GCAA", "GGGA"]),
        (
            "sequence,direction\nAACG,3'-5'\nAACG,5'-3'\nAACG,\nAC,3to5",
            ["GCAA", "AACG", "AACG", "CA"],
        ),
        ("AACG 3'-5'\nGGGA 5'-3'", ["GCAA", "GGGA"]),
        ("sequence,direction\nAACG,forward\nGGGA,reverse", ["AACG", "GGGA"]),
        ("sequence,complement (3'-5')\nAACG,TTGC", ["AACG"]),
        ("Sequences of 3 to 5 bases\nAACG", ["AACG"]),
        ("Sequence 35\nAACG", ["AACG"]),
        ("Oligos with thiols at the 3' and 5' ends\nAACG", ["AACG"]),
        ("Oligos for the 3'-5' exonuclease\nAACG\n5'-GGGA-3'", [2, "GGGA"]),
        ("Written 3' to 5'\nname,sequence (5'-3')\na,AACG", [3]),
        ("AACG\n# all written 3' to 5'", [1]),
        (">a 3'-5'\nAACG\n>b\nGGGA", [2, "GGGA"]),
        ("AACG # 3'-5'\nGGGA", [1, "GGGA"]),
        ("sequence,direction\nAACG,3'\nGGGA,5'-3'", [2, "GGGA"]),
    ],
)
def test_stated_directions(text, expected):
    check(text, expected, "which way this strand runs")


def test_a_title_that_is_taken_for_a_row_still_casts_doubt():
    assert outcomes("Batch 2, written 3' to 5'\nAACG") == [1, 2]


def test_marks_that_contradict_their_row():
    check("sequence,direction\n5'-AACG-3',3'-5'\n3'-AACG-5',3'-5'", [2, "GCAA"], "Correct one")


def test_a_sheet_title_gives_the_direction(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(
            [["Written 3' to 5'"], [], ["Name", "Sequence"], ["a", "AACG"]]
        ):
            sheet.write_row(row, 0, cells)
    assert junctura.read_sequences(tmp_path / "a.xlsx").table["sequence"].to_list() == ["GCAA"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5'-AACGTA-3'\n3'-TACGTT-5'", [1, 2]),
        ("5'-AACGTA-3'\n3'-GGGGGG-5'", [1, 2]),
        ("5'-AACGTAGGCC-3'\n3'-TTGC-5'", [1, 2]),
        ("3'-TTGCAA-5'\n5'-AACGTA-3'", [1]),
        ("top 5'-AACGTA-3'\nbottom 3'-GGGGGG-5'", [1, 2]),
        ("5'-AACGTA-3'\n\n3'-GGGGGA-5'", ["AACGTA", "AGGGGG"]),
        ("a 5'-AACGTA-3'\nb 3'-GGGGGA-5'", ["AACGTA", "AGGGGG"]),
        ("sequence,G\n5'-AACGTA-3',1\n3'-GGGGGA-5',2", ["AACGTA", "AGGGGG"]),
        ("5'-AACGTA-3'\n3'-GGGGGA-5'\n3'-CCCCCA-5'", ["AACGTA", "AGGGGG", "ACCCCC"]),
        ("5'-AACGTAGGCC-3'\n3'-GGA-5'", ["AACGTAGGCC", "AGG"]),
    ],
)
def test_second_strands_and_lists_of_mixed_direction(text, expected):
    check(text, expected, "not the exact complement")


def test_a_second_strand_of_rna_spoils_the_duplex():
    assert outcomes("5'-AACG-3'\n3'-UUGC-5'") == [1, 2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GGGG CCCC\nwt GGGGCCCA", [1, "GGGGCCCA"]),
        ("GGNG CCCC\nwt GGGGCCCA", [1, "GGGGCCCA"]),
        ("GGGG CCCC 1\nwt GGGGCCCA 2", [1, "GGGGCCCA"]),
        ("ACGT wt\nGGCC mut", ["ACGT", "GGCC"]),
        ("ACGT WT\nGGCC MUT", ["ACGT", "GGCC"]),
        ("wt acgt\nmut ggcc", ["ACGT", "GGCC"]),
        ("ACGT wt\nGGCC cap", ["ACGT", "GGCC"]),
        ("ACGT wt\nGGCC tag", ["ACGT", 2]),
    ],
)
def test_names_that_look_like_bases(text, expected):
    check(text, expected, "where the name ends")


def test_labels_after_sequences_are_names():
    assert read_sequence_text("ACGT wt\nGGCC mut", "x")["name"].to_list() == ["wt", "mut"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,sequence,G\na,ACGT,1\n#d,GGGG,3\n#2,GGCC,4", ["ACGT", 3, "GGCC"]),
        ("sequence;G\nACGT;1\n#GGGG;3", ["ACGT", 3]),
        ("wt ACGT\n#d GGGG", ["ACGT", 2]),
        ('name,sequence\n"#d",GGGG\n# e,CCCC\n#checked, by Anna', ["GGGG"]),
    ],
)
def test_rows_that_start_with_a_hash(text, expected):
    check(text, expected, "a row or a comment")


@pytest.mark.parametrize("heading", ["^a.*$", "*", "^($"])
def test_a_heading_is_never_a_pattern(tmp_path, heading):
    path = tmp_path / "a.csv"
    path.write_text(f"sequence,{heading},ab\nACGT,1,2\nGGCC,3,4\n")
    assert junctura.read_sequences(path).table[f"{heading}_in_table"].to_list() == [1, 3]
    assert junctura.run("dna-conductance", path).table["log10_g"].count() == 2


@pytest.mark.parametrize(
    ("unit", "heading"), [("(µS)", "G (µS)"), ("nS", "G (nS)"), ("[MΩ]", "G (MΩ)"), ("(G0)", "G")]
)
def test_a_row_of_units_keeps_a_conductance_from_passing_for_g0(unit, heading):
    rows = read_sequence_text(f"name,sequence,G\n,,{unit}\na,AACG,0.1\nb,GGCA,0.2", "x")
    assert rows[heading].to_list() == [0.1, 0.2]
