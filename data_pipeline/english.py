"""What the tokenizer and the detokenizer know of English, as RE2 patterns without captures."""


def any_of(patterns: str) -> str:
    """A pattern that matches any of the whitespace-separated `patterns`."""
    return f"(?:{'|'.join(patterns.split())})"


APOSTROPHE = "(?:['’]|&(?:#8217|#0?39|#x27|#x2019|apos|rsquo);)"  # Also as HTML spells it.
CLITIC = f"(?i:n{APOSTROPHE}t|{APOSTROPHE}(?:s|m|d|re|ve|ll))"
# What follows an apostrophe that stands for dropped letters, and so opens no quotation.
ELIDED = r"(?i:s|m|d|re|ve|ll|em|till?|cause|n|\d0s|\d\d)"
# Words that the Penn Treebank cuts in two.
FUSED_WORDS = (
    ("can", "not"),
    ("gon", "na"),
    ("wan", "na"),
    ("got", "ta"),
    ("lem", "me"),
    ("gim", "me"),
)

# Abbreviations, each without its last full stop.
ACRONYM = r"(?:[A-Za-z](?:\.[A-Za-z])+)"
TITLE = any_of("""
    Mr Mrs Ms Messrs Mme Mlle Drs? Profs? Sens? Reps? Govs? Pres Hon Rev Msgr Attys? Gen Col Lt
    Lieut Maj Sgt Cpl Pvt Pfc Spc Capt Adm Brig Co?mdr Det Insp Supt Asst Ste? Mt
""")
STATE = any_of("""
    Ala Ariz Ark Calif Colo Conn Del Fla Ga Ill Ind Kans? Ky La Mass Md Mich Minn Miss Mo Mont Neb
    Nev Okla Ore Pa Penn Tenn Tex Va Vt Wash Wisc? Wyo
""")
# These often end a sentence. Names that are also words, such as "Wash", need their capital.
FINAL_ABBREVIATION = any_of(rf"""
    {STATE} Mar Wed Mon
    (?i:Jan|Feb|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|Tues?|Thurs?|Fri)
    (?i:Inc|Cos?|Corp|Ltd|Plc|Bros|Assn|Univ|Intl|Jr|Sr|Esq|Ph\.D|Blvd|Rd|etc|est|ext|sq) al
""")
# These seldom do.
INNER_ABBREVIATION = f"(?i:{TITLE}|Ave|Ft|Dept|vs|cf|approx|incl|excl|esp|viz|govt|avg)"
# These are abbreviations only before a number.
NUMBERED_ABBREVIATION = "(?i:nos?|figs?|eqs?|art|prop|pp|ca|vol|ch|sec|ref|tel|max|min|apt|rs)"
# A line that ends in one of these was broken in mid-sentence.
UNFINISHED = any_of("""
    a an the and or but nor of to at by for from with into than that which whose its their
    is are was were has have had
""")

# With a capital, these show that the acronym or initial before them ended a sentence.
SENTENCE_OPENER = any_of("""
    A About According Additionally After An As At But Earlier He Her Here However If In It Last
    Many More Mr\\. Ms\\. Now Once One Other Our She Since So Some Such That The Their Then There
    These They This We What When While Yet You
""")

# Lowercased words that take a capital wherever they stand.
ALWAYS_CAPITALIZED = any_of(rf"""
    i (?i:{TITLE}|Jr|Sr|Inc|Corp|Ltd|Jan|Feb|Aug|Sept|Oct|Nov|Dec)\.
    (?:mon|tues|wednes|thurs|fri|satur|sun)days?
    january february april june july august september october november december
""")
LOWERCASE_ACRONYM = any_of(r"[ap]\.m\. e\.g\. i\.e\. a\.k\.a\. w\.r\.t\. i\.i\.d\.")

_FUNCTION_WORDS = """
    a about above across after again against ago ah all almost along already also although always
    am amid among an and another any(?:body|one|thing|way|where)? are around as at back be because
    been before behind below besides? between beyond both but by ca can could despite did do does
    down during each earlier early either else(?:where)? enough even ever
    every(?:body|one|thing|where)? except far fewer few for from further(?:more)? had has have he
    hence her here hers hey him his how however if in indeed inside instead into is it its just last
    later least less let like likewise many may maybe me meanwhile might more moreover most much
    must my near neither never nevertheless next no nobody none nonetheless nor not nothing now of
    off often oh on once only onto or others? otherwise our out outside over overall per perhaps
    please plus prior quite rather several shall she should since so
    some(?:body|how|one|thing|times|where)? soon still such than thanks? that the their them then
    there(?:fore)? these they this those though through(?:out)? thus to today together tomorrow
    tonight too towards? under unless unlike until up upon very via was we well were what(?:ever)?
    when(?:ever)? where(?:as|ver)? whether which while who(?:ever|m|se)? why will with(?:in|out)?
    wo would yeah yes yesterday yet you your
"""
_NUMBERS = """
    one two three four five six seven eight nine ten eleven twelve [a-z]{3,5}teen
    (?:twen|thir|for|fif|six|seven|eigh|nine)ty half dozens hundreds thousands millions
    first second third fourth fifth
"""
_CONTENT_WORDS = """
    add ask avoid bad based best better big born bring build built call change check children
    choose click come consider crews? critics? current data deep doctors? due experts? family fans?
    find fire follow food footage former found friends? full get give given go going good great
    health help high human imagine keep kids known large law learn leave life listen local long look
    lots? love made make media members? men models? modern money new news old open part past pay
    people photos? play police previous prices? public put read real rebels? recent remember
    reports? rescue research results? right said sales say school security see seen senior set share
    shares similar small social sources? staff standard start state stay stop students? sure take
    talk tell tests? things? think time top traffic troops try turn use used users? using victims?
    video visitors? wait want watch water weather women work works years? young
"""
_COMMON_ENDINGS = """
    [a-z]{3,}(?:ally|[cdefghkmnprstw]ly|ily|ing|[^e]ed|tions?|sions?|ments?|[ae]nces?|ness|nesses)
    [a-z]{3,}(?:ity|ities|ists?|ysts?|[ae]nts|[ct]ors|ers|ees|ies|ials?|ical|[nru]al|ous|ive|ives)
    [a-z]{3,}(?:ful|less|able|ible|ures?|ogy|ics?|isms?)
"""
FUNCTION_WORD = any_of(_FUNCTION_WORDS + _NUMBERS)
# Lowercased words that are seldom names. Consulted only where a text gives no better evidence.
COMMON_WORD = any_of(_FUNCTION_WORDS + _NUMBERS + _CONTENT_WORDS + _COMMON_ENDINGS) + "(?:-.*)?"
