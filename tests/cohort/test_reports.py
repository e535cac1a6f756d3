"""Every text here is made up, in the styles that laboratory systems print."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polypath.cohort.reports.parsing import parse_part, parse_report
from polypath.cohort.reports.sections import UnclearError

COLON = ("Colon, biopsy", "Tubular adenoma.")
RECTUM = ("Rectum, biopsy", "Hyperplastic polyp.")


def parsed(text, scanned="AB", case="S24-17"):
    """Each part's label and finding; None where the part is set aside."""
    parts = parse_report(text, list(scanned), case)
    return {name: None if part.problem else (part.label, part.finding) for name, part in parts.items()}


@pytest.mark.parametrize("between", ["\n", "\n\n", " ", "   ", "<br>", "\\n", "\n\t"])
@pytest.mark.parametrize("joint", [": ", ":\n  - ", ":\n\n", " - ", " -- ", "\n", "\n• ", " -\n", "; ", ":\t", ". "])
@pytest.mark.parametrize("marker", ["{}. ", "({}) ", "{}: ", "{}) ", "Part {}: ", "SPECIMEN {} - ", "[{}] ", "{}.) "])
@pytest.mark.parametrize("names", ["AB", "12"])
def test_headings_as_labs_print_them(names, marker, joint, between):
    text = between.join(marker.format(n) + joint.join(part) for n, part in zip(names, (COLON, RECTUM), strict=True))
    assert parsed(text, names) == dict(zip(names, (COLON, RECTUM), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "a) Colon, biopsy: Tubular adenoma.\nb) Rectum, biopsy: Hyperplastic polyp.",
        "A.Colon, biopsy:Tubular adenoma.B.Rectum, biopsy:Hyperplastic polyp.",
        "A. Colon, biopsy: Tubular adenoma.\n(B) Rectum, biopsy: Hyperplastic polyp.",
        "A  Colon, biopsy: Tubular adenoma.\nB  Rectum, biopsy: Hyperplastic polyp.",
        "B. Rectum, biopsy: Hyperplastic polyp.\nA. Colon, biopsy: Tubular adenoma.",
        "Colon, biopsy (A):\n- Tubular adenoma.\nRectum, biopsy (B):\n- Hyperplastic polyp.",
        "Colon, biopsy (part A): Tubular adenoma. Rectum, biopsy (part B): Hyperplastic polyp.",
        "A.\nColon, biopsy:\nTubular adenoma.\nB.\nRectum, biopsy:\nHyperplastic polyp.",
        "**A. Colon, biopsy:**\n* Tubular adenoma.\n-----\n**B. Rectum, biopsy:**\n* Hyperplastic polyp.",
        "<p><b>A. Colon, biopsy:</b> Tubular adenoma.</p><p>B. Rectum,&nbsp;biopsy: Hyperplastic polyp.</p>",
        "Specimen A: Colon, biopsy\nDiagnosis: Tubular adenoma.\nSpecimen B: Rectum, biopsy\n"
        "Diagnosis: Hyperplastic polyp.",
        "A. Colon,\n   biopsy:\n   Tubular\n   adenoma.\nB. Rectum, biopsy:\n   Hyperplastic polyp.",
        "A. Colon, biopsy: Tubular adenoma (see comment).\nComment: Levels were cut.\nSee the prior case.\n"
        "B. Rectum, biopsy: Hyperplastic polyp, see note.",
        "A. Colon, biopsy: Tubular adenoma. Note: Levels were cut. B. Rectum, biopsy: Hyperplastic polyp.",
        "A. Colon, biopsy:\nTubular adenoma.\nPage 1 of 2\nPatient: Roe, Ann  MRN: 1234567\nB. Rectum, biopsy:\n"
        "Hyperplastic polyp.",
    ],
)
def test_other_layouts(text):
    assert parsed(text) == {"A": COLON, "B": RECTUM}


BODY = "A. Colon, biopsy:\n- Tubular adenoma.\nB. Rectum, biopsy:\n- Hyperplastic polyp."


@pytest.mark.parametrize(
    "before",
    [
        "FINAL DIAGNOSIS:\n",
        "Final Diagnosis\n\n",
        "FINAL PATHOLOGIC DIAGNOSIS ",
        "Diagnosis: ",
        "*** DIAGNOSIS ***\n",
        "AMENDED DIAGNOSIS:\n",
        "SURGICAL PATHOLOGY REPORT\nPatient: Roe, Ann\nAccession #: S24-17\n",
        "S24-17 ",
        "Clinical diagnosis: Polyps.\nSPECIMENS RECEIVED:\nA. Colon\nB. Rectum\nDIAGNOSIS:\n",
        "A. Colon\nB. Rectum\nFINAL DIAGNOSIS:\n",
        "GROSS DESCRIPTION:\nA. Colon, biopsy: Two pieces.\nB. Rectum, biopsy: One piece.\nCONCLUSION:\n",
        "FROZEN SECTION DIAGNOSIS:\nA. Colon, biopsy: Benign.\nFINAL DIAGNOSIS:\n",
        "ADDENDUM: Stains are negative.\nFINAL DIAGNOSIS:\n",
        "Clinical history: Screening. Final diagnosis: ",
    ],
)
def test_what_comes_before_the_diagnosis_is_dropped(before):
    assert parsed(before + BODY) == {"A": COLON, "B": RECTUM}


@pytest.mark.parametrize("gap", ["\n", "\n\n", " "])
@pytest.mark.parametrize(
    "after",
    [
        "COMMENT: The polyp is small.\nA. Levels: cut.\nC. Colon, biopsy: from before.",
        "Comments:\n1. Levels were cut.",
        "Comment (part B): Levels were cut.",
        "NOTE: Levels were cut.",
        "(Note: levels were cut.)",
        "ADDENDUM (03/04/2024): Stains are negative.\nC. Colon, biopsy: Adenoma.",
        "Addendum 1\nDiagnosis: Stains are negative.",
        "GROSS DESCRIPTION:\nA. Colon, biopsy: Two pieces.\nB. Rectum, biopsy: One piece.",
        "Microscopic examination: Performed.",
        "SYNOPTIC REPORT:\nProcedure: Polypectomy",
        "CPT code(s): 88305 x2",
        "Electronically signed by Ann Roe, MD on 03/04/2024 at 14:02",
        "electronically signed by ann roe",
        "***Electronically Signed Out***\nAnn Roe",
        "Report electronically signed out by: ROE, ANN",
        "Signed by: A. Roe",
        "Signed: Ann Roe 4 March 2024",
        "/s/ Ann Roe",
        "Ann Roe, M.D.\nAttending Pathologist",
        "ANN B. ROE MD PHD",
        "C. Roe, MD",
        "Ann van der Roe, FRCPath",
        "Dr. Ann Roe",
        "Dr Roe, Consultant Histopathologist",
        "Pathologist: Ann Roe",
        "Reported by: Roe",
        "Reported by Dr A Roe on 4/3/24",
        "Verified by Ann Roe",
        "Authorised by Roe",
        "Dictated by Ann Roe",
        "Reviewed by Dr. Roe, who concurs.",
        "This case was reviewed at the intradepartmental conference on March 4, 2024.",
        "Results were called to Dr. Roe at 14:00 on 3/4/24.",
        "Dr. Roe has seen this case and agrees.",
        "Findings discussed with Ann Roe.",
        "I have personally reviewed the slides. Ann Roe",
        "By this signature, I attest to the above.",
        "Accession: S24-17",
        "2024-03-04",
        "COMMENT - Levels were cut.",
        "Comment Levels were cut.",
        "Reported 3/4/24 by A. Roe.",
        "Final report issued 2024-03-04 by Roe",
        "Compare with prior case S19-04412 from 05/06/2019.",
        "Accession no. 24-1234. DOB 1/1/1950.",
        "(AR 3/4/24)",
        "Diagnosis rendered by Ann Roe",
        "Patient Ann Roe was informed.",
        "Diagnosis confirmed by Ann Roe.",
        "REVIEWED WITH ANN ROE.",
        "The pathologist, Ann Roe, agrees.",
        "This test was developed and validated by the laboratory.",
    ],
)
def test_what_comes_after_the_diagnosis_is_dropped(after, gap):
    assert parsed(BODY + gap + after) == {"A": COLON, "B": RECTUM}


@pytest.mark.parametrize(
    "after",
    ["Ann Roe\nConsultant Pathologist", "ANN ROE\n(Electronically signed)", "Ann Roe", "AR/bc", "Ann Roe 03/04/2024"],
)
def test_a_name_on_a_line_of_its_own_is_dropped(after):
    assert parsed(f"{BODY}\n{after}") == {"A": COLON, "B": RECTUM}


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("A-C)", "ABC"),
        ("D, F and G)", "DFG"),
        ("A and B.", "AB"),
        ("A. and B.", "AB"),
        ("A & B:", "AB"),
        ("A, B, and C.", "ABC"),
        ("A,C-E.", "ACDE"),
        ("A \u2013 C.", "ABC"),
        ("(A-C)", "ABC"),
        ("(A) and (B)", "AB"),
        ("Parts A through C:", "ABC"),
        ("1-3.", "123"),
        ("Specimens #1 and #2:", "12"),
        ("Y-AB.", ["Y", "Z", "AA", "AB"]),
    ],
)
def test_ranges_expand(heading, names):
    assert parsed(f"{heading} Colon, biopsy: Tubular adenoma.", names) == dict.fromkeys(names, COLON)


def test_every_kind_of_heading_in_one_report():
    text = "A-C) Colon, biopsy: Tubular adenoma.\nD, F and G) Rectum, biopsy: Hyperplastic polyp.\nE. Ileum: Normal."
    assert parsed(text) == {**dict.fromkeys("ABC", COLON), **dict.fromkeys("DFG", RECTUM), "E": ("Ileum", "Normal.")}


def test_roman_numerals_pair_with_either_spelling():
    text = "I. Colon, biopsy: Tubular adenoma.\nII. Rectum, biopsy: Hyperplastic polyp."
    assert parsed(text, "12") == {"1": COLON, "2": RECTUM}
    assert parsed(text, ["I", "II"]) == {"I": COLON, "II": RECTUM}


@pytest.mark.parametrize("names", ["AB", "12"])
@pytest.mark.parametrize(
    "finding",
    [
        "Adenocarcinoma, measuring\n2.5 cm in greatest dimension.",
        "Adenocarcinoma.\n2.5 cm from the margin.",
        "Gastritis, negative for\nH. pylori.",
        "Colitis.\nC. difficile is not excluded.\nE. coli grew.",
        "Chronic hepatitis\nB. No cirrhosis.",
        "Chronic hepatitis B.",
        "Invasive carcinoma, grade\n2. Margins: negative.",
        "Invasive carcinoma, grade 2. Margins: negative. Size: 1.2 cm.",
        "Invasive carcinoma.\nA focus of necrosis is present.\n2 of 14 nodes are involved (2/14).",
        "Adenocarcinoma, Gleason 3+4=7, in 3/12 cores (10-15%), pT2 N0.",
        "Lymphoma: CD20+, CD10-, Ki-67 80%, AE1/AE3-, HLA-DR positive, t(11;14), IDH1-R132H, CA19-9, ICD-O 9680/3.",
        "Carcinoma, confirmed by immunohistochemistry. Amyloid, confirmed by Congo Red.",
        "Signet ring cell carcinoma. Microscopic focus at the margin. Of note: no vascular invasion.",
        "Adenocarcinoma, MD.",
        "EOSINOPHILS (UP TO 20 PER HIGH POWER FIELD). CRYSTALS ARE SEEN WITH RED LIGHT.",
        "Lymphoma, confirmed by Flow Cytometry. Fungi, CONFIRMED BY GROCOTT SILVER.",
        "Carcinoma, ER+, HER2-",
        "Atypia. Per Bethesda System, category III.",
        "Carcinoma.\nLymph nodes, and margins of resection: negative.",
        "Glioma, WHO 2021 grade 4, which may 1 day recur.",
        "Nodules of 5-10-15 mm. Nodes at levels 10/11/12 are benign.",
        "Cervix: Benign.\nEndometrium: Proliferative.\nPrevious biopsy site: Present.",
        "Benign Squamous Mucosa.\nSolar Elastosis",
        "Cystadenoma.\nPsammoma Bodies",
        "Benign mucosa.\nLymphoid Aggregate",
        "1. Invasive carcinoma.\n2. Margins: negative.\n3. Fibrosis.",
        "a. Invasive carcinoma.\nb. Fibrosis.",
        "A. INVASIVE CARCINOMA.\nB. FIBROSIS.",
    ],
)
def test_a_finding_stays_whole(finding, names):
    text = f"{names[0]}. Colon, biopsy:\n{finding}\n{names[1]}. Rectum, biopsy:\nHyperplastic polyp."
    assert parsed(text, names) == {names[0]: ("Colon, biopsy", " ".join(finding.split())), names[1]: RECTUM}


@pytest.mark.parametrize(
    ("typed", "label", "finding"),
    [
        ("Breast, left, 10:00, core biopsy: Fibroadenoma.", "Breast, left, 10:00, core biopsy", "Fibroadenoma."),
        ("Skin: left arm: shave biopsy: Nevus.", "Skin: left arm: shave biopsy", "Nevus."),
        ("Skin - left arm - excision - Nevus.", "Skin - left arm - excision", "Nevus."),
        ("Breast, core biopsy\nCarcinoma, grade: 2", "Breast, core biopsy", "Carcinoma, grade: 2"),
        ("Uterus, hysterectomy\nCervix: Benign.", "Uterus, hysterectomy", "Cervix: Benign."),
        ("Uterus, hysterectomy:\nCervix: Benign.", "Uterus, hysterectomy", "Cervix: Benign."),
        ("Uterus, hysterectomy and\nsalpingectomy:\nBenign.", "Uterus, hysterectomy and salpingectomy", "Benign."),
        ("Colon, biopsy at\n20 cm:\nNormal.", "Colon, biopsy at 20 cm", "Normal."),
        ('Skin, "site 2: back", punch: Nevus.', 'Skin, "site 2: back", punch', "Nevus."),
        ("Skin, excision of melanoma: Scar.", "Skin, excision of melanoma", "Scar."),
        ("Skin, melanoma site, re-excision: Scar.", "Skin, melanoma site, re-excision", "Scar."),
        ("Magen, Biopsie: Keine Entzündung.", "Magen, Biopsie", "Keine Entzündung."),
        ("Esophagus, biopsy:\n -- Esophagitis.\n -- No fungi.", "Esophagus, biopsy", "Esophagitis. - No fungi."),
        (
            "Skin, excision:\n- Nevus.\n- Note: levels cut.\n- Margins clear.",
            "Skin, excision",
            "Nevus. - Margins clear.",
        ),
        ("Skin, excision (S23-1234, 03/04/2023): Nevus.", "Skin, excision", "Nevus."),
    ],
)
def test_where_the_label_ends(typed, label, finding):
    assert parsed(f"A. {typed}") == {"A": (label, finding)}


@pytest.mark.parametrize(
    ("typed", "finding"),
    [
        ("Melanoma (see S23-12345).", "Melanoma."),
        ("Melanoma, as in the prior biopsy SP-23-0042 of 3/4/23.", "Melanoma, as in the prior biopsy."),
        ("Melanoma, like S23-9.", "Melanoma, like."),
        ("Melanoma, first excised in March 2021, at the margin.", "Melanoma, first excised, at the margin."),
        ("Melanoma (biopsy dated 04.03.2021; 21S004211).", "Melanoma (biopsy)."),
        ("Melanoma (biopsy of Mar. 4th, 2021), 2 mm.", "Melanoma (biopsy), 2 mm."),
        ("Melanoma (biopsy on 04-Mar-21).", "Melanoma (biopsy)."),
        ("Melanoma (reviewed with Dr. Roe), margins positive.", "Melanoma, margins positive."),
        ("Melanoma, discussed with Dr. A. Roe on 3/4/24. Margins clear.", "Melanoma. Margins clear."),
        ("Melanoma confirmed by Prof. Roe.", "Melanoma."),
        ("Melanoma.\n- Dr. Roe concurs with melanoma.\n- Margins clear.", "Melanoma. - Margins clear."),
        ("Melanoma. Dr. Roe was told. Margins clear.", "Melanoma. Margins clear."),
        ("MELANOMA. REVIEWED WITH DR. ROE. MARGINS CLEAR.", "MELANOMA. MARGINS CLEAR."),
        ("Melanoma, signed by Ann Roe", "Melanoma"),
        ("Melanoma Ann Roe, MD", "Melanoma"),
    ],
)
def test_names_dates_and_accession_numbers_are_taken_out(typed, finding):
    assert parsed(f"A. Skin, excision: {typed}") == {"A": ("Skin, excision", finding)}


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("A. Colon, biopsy:\nB. Rectum, biopsy: Hyperplastic polyp.", {"A": None, "B": RECTUM}),
        ("A. Colon, biopsy: Tubular adenoma.\nB. Hyperplastic polyp.", {"A": COLON, "B": None}),
        ("A. Colon, biopsy: Tubular adenoma.\nB. Rectum, biopsy: Same as A.", {"A": COLON, "B": None}),
        ("A. Colon, biopsy: Tubular adenoma.\nB. Rectum, biopsy: See comment.", {"A": COLON, "B": None}),
        ("A. Colon, biopsy: Tubular adenoma.\nB. Rectum, biopsy: Pending.", {"A": COLON, "B": None}),
        ("A. Colon, biopsy: Tubular adenoma with\nB. high-grade dysplasia.", {"A": None, "B": None}),
        ("A. Colon, biopsy: Tubular adenoma.\nRectum, biopsy: Carcinoma.", {"A": None}),
        ("A. Colon, biopsy: Tubular adenoma.\n2. Rectum, biopsy: Carcinoma.", {"A": None}),
        ("A. Liver, biopsy: Hepatitis B. Rectum, biopsy: Carcinoma.", {"A": None}),
        ("A. Colon, biopsy, tubular adenoma: completely excised.", {"A": None}),
        ("A. Tubular adenoma: no high-grade dysplasia.", {"A": None}),
        ("A. Skin, excision: Scar. Reviewed with Dr. Roe: melanoma.", {"A": None}),
        ("A. Skin, excision: Scar.\nReviewed by: Dr. Roe\n- Residual melanoma.", {"A": None}),
        ("Colon, biopsy: Tubular adenoma.\nRectum, biopsy: Carcinoma.", {"": None}),
        ("A. Liver: Hepatitis B. Gallbladder: Carcinoma.", {"A": None}),
        ("A. Skin, excision: Melanoma.\nSize:\nGross: 2 cm\nMargins: positive", {"A": None}),
        ("A-B) Colon, biopsies:\n- Adenoma (A).\n- Normal (B).", {"A": None, "B": None}),
        ("A-B) Colon, biopsies: Normal, with an adenoma in part B.", {"A": None, "B": None}),
        ("Tubular adenoma.", {"": None}),
        ("", {"": None}),
    ],
)
def test_a_part_in_doubt_is_set_aside(text, result):
    assert parsed(text) == result


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("A. Colon, biopsy: Adenoma.\nA. Rectum, biopsy: Carcinoma.", "more than one heading"),
        ("A-B. Prostate, biopsies:\nA. Left: Benign.\nB. Right: Carcinoma.", "more than one heading"),
        (BODY + "\nAMENDED DIAGNOSIS:\nA. Colon, biopsy: Carcinoma.", "amended"),
        (BODY + "\nAddendum: On deeper levels the diagnosis is changed to carcinoma.", "amended"),
        (BODY + "\nSigned by Roe\nFINAL DIAGNOSIS:\nA. Colon, biopsy: Carcinoma.", "amended"),
        ("GROSS DESCRIPTION:\nA. Colon, biopsy: Two pieces.", "no heading"),
        ("Uterus, hysterectomy:\nA. Cervix: Benign.\nB. Endometrium: Carcinoma.", "parts or findings"),
        ("{\\rtf1 A. Colon}", "RTF"),
        pytest.param("A. " * 40_000, "characters", id="too long"),
    ],
)
def test_a_report_in_doubt_is_refused(text, reason):
    with pytest.raises(UnclearError, match=reason):
        parsed(text, "A")


def test_a_report_with_no_letters_is_one_part():
    assert parsed("Colon, biopsy:\nTubular adenoma.\nSigned by Roe") == {"": COLON}
    assert parsed("Skin, excision:\n1. Nevus.\n2. Margins clear.", "1") == {
        "": ("Skin, excision", "1. Nevus. 2. Margins clear.")
    }
    assert parsed("Lymph nodes, excision (3): Benign.") == {"": ("Lymph nodes, excision (3)", "Benign.")}


@pytest.mark.parametrize("between", [" ", "\n", " of unknown type\n", "\nComment: Levels were cut.\n"])
def test_slides_vouch_for_a_heading_with_no_procedure(between):
    parts = parsed(f"A. Antrum: Gastritis{between}B. Duodenum: Normal")
    assert parts["B"] == ("Duodenum", "Normal")
    assert parts["A"][1] in ("Gastritis", "Gastritis of unknown type")


def test_indents_tell_numbered_findings_from_numbered_parts():
    text = "1. Breast:\n  1. Carcinoma.\n2. Left axilla:\n  1. Benign.\n  2. Fat."
    assert parsed(text, "12") == {"1": ("Breast", "1. Carcinoma."), "2": ("Left axilla", "1. Benign. 2. Fat.")}
    with pytest.raises(UnclearError, match="indent"):
        parsed(text.replace("  ", ""), "12")


def test_a_label_may_come_from_the_specimen_line():
    assert parsed("Specimen: Colon, biopsy\nClinical details: polyp\nDiagnosis: Tubular adenoma.") == {"": COLON}


def test_parts_may_share_the_start_of_their_label():
    assert parsed("Prostate, needle biopsies:\nA. Left apex: Benign.\nB. Right apex: Carcinoma.") == {
        "A": ("Prostate, needle biopsies, Left apex", "Benign."),
        "B": ("Prostate, needle biopsies, Right apex", "Carcinoma."),
    }


def test_the_text_of_one_part():
    part = parse_part("- Tubular adenoma.\nComment: Levels cut.", "Colon, biopsy")
    assert (part.label, part.finding) == COLON
    assert parse_part("Colon, biopsy: Tubular adenoma. Signed by Roe") == part


PIECES = [
    "A.",
    "B)",
    "1:",
    "A-C.",
    "(",
    ")",
    "Colon, biopsy",
    ":",
    "\n",
    "-",
    "adenoma.",
    "Comment:",
    "Diagnosis:",
    "I",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12))
def test_no_text_crashes_or_lets_a_signature_through(pieces):
    try:
        parts = parse_report(" ".join(pieces) + " Electronically signed by Ann Roe on 03/04/2024", "AB")
    except UnclearError:
        return
    assert not any(word in part.label + part.finding for part in parts.values() for word in ("Roe", "2024"))
