"""The English words that tell a label from a finding, and both from a name. They are clues, not complete lists."""

import re

_PROCEDURES = r"""
    biops(?:y|ies) bxs? \w+ectom(?:y|ies) \w+otomy (?:re-?)?excisions? excisional resections? curett(?:age|ings?|e)
    shaves? punch(?:es)? cone conization leep lletz turp turbt? emr esd ecc emb fna aspirat(?:e|ion) dissections?
    amputation removal explant(?:ation)? enucleation exenteration debridement ellipse wedge smears? brushings?
    washings? lavage delivery evacuation \w+plasty reduction ligation repair whipple procedure sampling trephine cores?
"""
_SITES = r"""
    left right lt rt bilateral upper lower anterior posterior medial lateral proximal distal apex base mid site
    specimen tissue mass lesion nodule polyps? designated label+ed submitted margin
    skin scalp face forehead temple cheek chin nose nasal ear eyelid eye lip neck shoulder chest back abdomen flank arm
    forearm elbow wrist hand finger thumb nail buttock groin thigh knee leg shin calf ankle foot toe hip axilla
    breast nipple lymph nodes? o?esophag(?:us|eal) junction stomach gastric antrum antral fundus cardia body pylorus
    duoden(?:um|al) jejunum ile(?:um|al) bowel intestine appendix ca?ec(?:um|al) colon(?:ic)? sigmoid flexure
    ascending transverse descending rect(?:um|al|osigmoid) an(?:us|al) liver gall\ ?bladder duct ampulla pancreas spleen
    omentum peritoneum hernia kidney renal ureter bladder urethra prostate testis testicle vas penis foreskin adrenal
    uterus cervix cervical endocervi(?:x|cal) endometri(?:um|al) ovar(?:y|ies) tubes? vagina vulva placenta conception
    lung lobe bronchus pleura mediastinum thymus heart valve artery vein thyroid parathyroid gland parotid tonsils?
    adenoids? tongue palate gingiva mouth pharynx larynx cord sinus brain dura pituitary spine disc nerve bone marrow
    femur joint synovium muscle
"""
_DIAGNOSES = r"""
    (?!stromas?\b|stomas?\b|thomas\b|paloma\b)\w+omas? \w+itis (?!diagnosis|anastomosis)\w+osis \w+plas(?:ia|tic|m)
    malignan\w+ benign atypi\w+ metasta\w+ invasi\w+ na?ev(?:us|i) leuka?emia
"""
_OBSERVATIONS = r"""
    no not negative positive normal unremarkable present absent identified seen consistent compatible suggestive
    suspicious showing shows with without free clear involved uninvolved complete(?:ly)? incomplete(?:ly)? excised
    margins grade gleason score stage type size pattern tumou?r cancer cells? mucosa epitheli\w+ squamous chronic
    acute active mild moderate severe focal reactive inflam\w+ changes? ulcer\w* scar cyst fragments? insufficient
    inadequate proliferative secretory serrated sessile hyperplastic disease stains? immuno\w+ differentiated depth
"""
_UNLIKE_NAMES = r"""
    \w{3,}(?:oids?|ous|tions?|sions?|ates?|isms?|cytes?|ular|ative|atory|liths?|co?eles?|otic|ytic|ified|ized|ised)
    \w+(?:iasis|rrhage|rrhoids?|edema|philic|genic|ferous|pathy|ated|ented) and or of the for at in
    system criteria classification protocol guidelines? staging method edition cytometry microscopy
"""


def _any_of(*lists: str) -> str:
    words = [word for text in lists for word in re.split(r"(?<!\\)\s+", text.strip())]
    return rf"\b(?i:{'|'.join(words)})\b"


PROCEDURE = re.compile(_any_of(_PROCEDURES))
SPECIMEN = re.compile(_any_of(_PROCEDURES, _SITES))
DIAGNOSIS = re.compile(_any_of(_DIAGNOSES))
FINDING = re.compile(_any_of(_DIAGNOSES, _OBSERVATIONS))
MEDICAL = re.compile(_any_of(_PROCEDURES, _SITES, _DIAGNOSES, _OBSERVATIONS, _UNLIKE_NAMES))

BULLET = r"(?:[-\u2010-\u2015*>]+|[•·▪●◦\uf0b7])"
