/* What each reader makes of its format, sound and damaged. */
#include "tests/support/intake.h"

#define KROOT "--root /srv/h1/proj "
#define TWINS "kcov lib/never.sh 2=0\nkcov lib/ran.sh 2=1"

static const MergeCase lcov_cases[] = {
    {"sections of one file add up, whatever their test and totals",
     "printf 'TN:a\\nSF:a.c\\nDA:3,1\\nDA:1,0\\nLF:9\\nend_of_record\\nTN:b\\nSF:a.c\\nDA:3,"
     "2\\nend_of_record' >in",
     "in", "lcov a.c 1=0 3=3"},
    {"functions of every version join by name",
     "printf 'SF:a.c\\nFN:1,f(a,b)\\nFN:5,7,g\\nFNDA:2,f(a,b)\\nFNL:4,5,7\\nFNA:4,3,g\\nFNA:4,1,"
     "alias\\nDA:1,1\\nend_of_record\\n' >in",
     "in", "lcov a.c 1=1 alias@5-7=1 f(a,b)@1-0=2 g@5-7=3"},
    {"an index of a function ends with its section",
     "printf 'SF:a.c\\nFNL:0,1\\nDA:1,1\\nend_of_record\\nSF:b.c\\nFNA:0,1,f\\nend_of_record\\n' "
     ">in",
     "in", "gap in: line 6 is malformed: expected FNA:*"},
    {"a branch may be an exception, text with commas, or unreached",
     "printf 'SF:a.c\\nDA:1,1\\nBRDA:1,e0,f(a,b),2\\nBRDA:1,0,0,-\\nBRDA:1,0,1,0\\nMCDC:1,2,t,1,"
     "0,x\\nend_of_record\\n' >in",
     "in", "lcov a.c 1=1 1|0|0=- 1|0|1=0 1|e0|f(a,b)=2"},
    {"a byte order mark, CRLF, comments and blank lines change nothing",
     "printf '\\357\\273\\277# made\\r\\n\\r\\nSF:a.c\\r\\nDA:1,"
     "1\\r\\nend_of_record\\r\\n\\r\\n' >in",
     "in", "lcov a.c 1=1"},
    {"odd counts are read, and line 0 is no line",
     "printf 'SF:a.c\\nDA:0,1\\nDA:1,-4\\nDA:2,1e+03\\nDA:3,"
     "99999999999999999999999\\nend_of_record\\n' >in",
     "in",
     "lcov a.c 1=0 2=1000 3=9223372036854775807\n"
     "warning in: it has counts below zero*"},
    {"checksums show another revision",
     "printf 'SF:a.c\\nDA:1,1,x\\nDA:2,1,y\\nend_of_record\\n' >1\n"
     "printf 'SF:a.c\\nDA:1,1,x\\nDA:2,1,z\\nend_of_record\\n' >2\n"
     "lcov 3 a.c",
     "1 2 3",
     "lcov a.c 1=3 2=2\n"
     "lcov measured different revisions of a.c: *line 2*"},
    {"so does VER",
     "printf 'SF:a.c\\nVER:old\\nDA:1,1\\nend_of_record\\n' >1\n"
     "sed s/old/new/ 1 >2",
     "1 2",
     "lcov a.c 1=2\n"
     "lcov measured different revisions of a.c: *new*old*"},
    {"a cut input adds no line, and hides no other", "lcov 1 a.c; lcov 2 a.c; echo SF:b.c >>2",
     "1 2",
     "lcov a.c 1=1\n"
     "gap 2: it is cut short"},
    {"a test's name with no section is a cut", "lcov in a.c; echo TN: >>in", "in",
     "gap in: it is cut short"},
    {"a cut shows with another file joined on",
     "printf 'SF:a.c\\nDA:1,1\\nSF:b.c\\nDA:1,1\\nend_of_record\\n' >in", "in",
     "gap in: line 3 *the section before it is cut short"},
    {"zeros that a crash left are damage", "lcov in a.c; head -c 9 /dev/zero >>in", "in",
     "gap in: it is cut short"},
    {"a count with text after it is malformed",
     "printf 'SF:a.c\\nDA:1,1SF:b.c\\nend_of_record\\n' >in", "in",
     "gap in: line 2 is malformed: expected DA:LINE,COUNT"},
    {"a line past 32 bits is malformed", "printf 'SF:a.c\\nDA:4294967297,1\\nend_of_record\\n' >in",
     "in", "gap in: line 2 is malformed*"},
    {"no line is no coverage", "printf 'SF:a.c\\nend_of_record\\n' >in", "in",
     "gap in: it has no line of any file"},
    {"spaces at the ends of lines change nothing", "lcov 1 a.c; sed 's/$/ /' 1 >in", "in",
     "lcov a.c 1=1"},
    {"CR alone is refused by name", "lcov 1 a.c; tr '\\n' '\\r' <1 >in", "in",
     "gap in: its lines end in CR alone*"},
    {"UTF-16 is refused by name", "mkdir d; lcov 1 a.c; iconv -t UTF-16 1 >d/in", "d",
     "gap d/in: it is in UTF-16*"},
    {"farm's own keeps its tool and its paths",
     "printf 'TN:farm_kcov\\nSF:a\\\\b\\nDA:1,1\\nend_of_record\\nTN:\\nSF:a\\\\b\\nDA:1,"
     "1\\nend_of_record\\n' >in",
     "in",
     "kcov a\\b 1=1\n"
     "lcov a/b 1=1"},
};

static const MergeCase simplecov_cases[] = {
    {"both shapes, a repeated command and an old timestamp all count",
     "echo '{\"t\": {\"coverage\": {\"a\": [1, null, 0]}, \"timestamp\": 1},\n"
     "\"t\": {\"timestamp\": 2, \"coverage\": {\"a\": {\"lines\": [2, 0, null, 4]}}}}' >in",
     "in", "simplecov a 1=3 2=0 3=0 4=4"},
    {"result sets may be joined end to end",
     "echo '{\"t\":{\"timestamp\":1,\"coverage\":{\"a\":[1]}}}' >1; cat 1 1 >in", "in",
     "simplecov a 1=2"},
    {"escapes are read, and other bytes kept",
     "printf '{\"t\":{\"coverage\":{\"%s\\377\":[1]}}}' '\\u00e9\\ud83d\\ude00\\\"\\/x' >in", "in",
     "simplecov é😀\"/x\377 1=1"},
    {"branches are read, and other criteria passed over",
     "echo '{\"t\":{\"coverage\":{\"a\":{\"methods\":{\"m\":[1,{\"x\":\"]\"}]},\"lines\":[1],"
     "\"branches\":{\n"
     "\"[:if, 0, 7, 2, 9, 5]\":{\"a\":2,\"b\":0},\"[:if, 3, 8, 2, 9, 5]\":{\"c\":0}}}}}}' >in",
     "in", "simplecov a 1=1 7|[:if, 0, 7, 2, 9, 5]|a=2 7|*|b=0 8|*|c=-"},
    {"a count has to be a number", "echo '{\"t\":{\"coverage\":{\"a\":[1,\"2\"]}}}' >in", "in",
     "gap in: it is malformed near byte 28*"},
    {"lines may not nest", "echo '{\"t\":{\"coverage\":{\"a\":[1,[2]]}}}' >in", "in",
     "gap in: it is malformed*"},
    {"a command has to have coverage", "echo '{\"t\":{\"coverage\":{\"a\":[1]}},\"u\":{}}' >in",
     "in", "gap in: it is malformed*"},
    {"farm's own keeps its tool", "echo '{\"farm lcov\":{\"coverage\":{\"a\":[1]}}}' >in", "in",
     "lcov a 1=1"},
};

static const MergeCase cobertura_cases[] = {
    {"classes of one file add up, and their methods' lines do not",
     "echo '<coverage line-rate=\"1\"><sources><source>--source</source><source> /p/src </source>"
     "</sources>\n"
     "<class name=\"A\" filename=\"A&amp;.java\"><methods><method name=\"f\" signature=\"()V\">\n"
     "<lines><line number=\"2\" hits=\"5\"/><line number=\"1\" hits=\"3\"/></lines></method>"
     "</methods>\n"
     "<lines><line number=\"1\" hits=\"3\"/><line number=\"2\" hits=\"5\"/></lines></class>\n"
     "<class name=\"A$1\" filename=\"A&amp;.java\"><method name=\"g\" hits=\"7\"><line "
     "number=\"9\" hits=\"1\"/>\n"
     "</method><line number=\"9\" hits=\"1\"/></class></coverage>' >in",
     "--root /p in", "cobertura src/A&.java 1=3 2=5 9=1 A.f()V@1-0=3 g@9-0=7"},
    {"a relative source starts at the checkout's root",
     "echo '<coverage line-rate=\"1\"><sources><source>..</source></sources><class "
     "filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >1\n"
     "echo '<coverage line-rate=\"1\"><sources><source>./src</source></sources><class "
     "filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >2",
     "1 2",
     "cobertura a.c 1=1\n"
     "cobertura src/a.c 1=1"},
    {"the checkout tells which source has a file",
     "put tree/y/a.c\n"
     "echo '<coverage line-rate=\"1\"><sources><source>/p/x</source><source>/p/y</source>"
     "</sources><class filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >in",
     "in", "cobertura y/a.c 1=1"},
    {"and does so with a root too",
     "put tree/y/a.c\n"
     "echo '<coverage line-rate=\"1\"><sources><source>/p/x</source><source>/p/y</source>"
     "</sources><class filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >in",
     "--root /p in", "cobertura y/a.c 1=1"},
    {"a guess among sources is told",
     "echo '<coverage line-rate=\"1\"><sources><source>/p/x</source><source>/p/y</source>"
     "</sources><class filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >in",
     "--root /p in",
     "cobertura x/a.c 1=1\n"
     "warning in: it has several <source> folders*"},
    {"a line needs its hits",
     "echo '<coverage line-rate=\"1\"><sources></sources><class filename=\"a.c\"><line "
     "number=\"1\"/></class></coverage>' >in",
     "in", "gap in: line 1 is malformed: expected a line's number and hits"},
    {"no more branches are taken than there are",
     "echo '<coverage line-rate=\"1\"><class filename=\"a.c\">\n"
     "<line number=\"1\" hits=\"1\" condition-coverage=\"(3/2)\"/></class></coverage>' >in",
     "in", "gap in: line 2 is malformed: expected a condition-coverage*"},
    {"ill-formed XML adds no line",
     "echo '<coverage line-rate=\"1\"><sources></sources><class filename=\"a.c\"><line "
     "number=\"1\" hits=\"1\"/></class><a></b></coverage>' >in",
     "in", "gap in: line 1 is malformed: *mismatch*"},
    {"a second document is not lost without a word",
     "echo '<coverage line-rate=\"1\"><sources></sources><class filename=\"a.c\"><line "
     "number=\"1\" hits=\"1\"/></class></coverage>' >1\n"
     "cat 1 1 >in",
     "in", "gap in: line 2 is malformed*"},
    {"entities are not expanded",
     "echo '<!DOCTYPE coverage [<!ENTITY e \"a.c\">]><coverage line-rate=\"1\">\n"
     "<class filename=\"&e;\"><line number=\"1\" hits=\"1\"/></class></coverage>' >in",
     "in", "gap in: *it declares an entity*"},
    {"farm's own keeps its tool",
     "echo '<coverage line-rate=\"1\" version=\"farm kcov\"><sources></sources><class "
     "filename=\"a.c\"><line number=\"1\" hits=\"1\"/></class></coverage>' >in",
     "in", "kcov a.c 1=1"},
};

static const MergeCase kcov_cases[] = {
    {"another revision shows in the metadata",
     "kcov 1; kcov 2; printf X | dd of=2/metadata/cee55856 bs=1 seek=12 conv=notrunc 2>&1",
     KROOT "1 2",
     "kcov lib/never.sh 2=0\n"
     "kcov lib/ran.sh 2=2\n"
     "kcov measured different revisions of lib/ran.sh: *423aeb22*583aeb22*"},
    {"cov.xml stands in for its twin",
     "kcov r.56ea0005a9590cd5; mv */cobertura.xml r.56ea0005a9590cd5/cov.xml", KROOT ".", TWINS},
    {"a run without its XML is a gap", "kcov r.56ea0005a9590cd5; rm */cobertura.xml", KROOT ".",
     "gap ./r.56ea0005a9590cd5: kcov's cobertura.xml is missing"},
    {"so is one without its JSON", "kcov in; rm in/coverage.json", KROOT "in",
     "gap in: kcov's coverage.json is missing"},
    {"so is one that was killed", "kcov in; rm in/metadata/*", KROOT "in",
     "gap in: kcov's metadata is missing*"},
    {"so is one that was killed at its start", "mkdir -p r.56ea0005a9590cd5/metadata", KROOT ".",
     "gap ./r.56ea0005a9590cd5: kcov's coverage.json is missing"},
    {"reports that were kept without the rest are read", "kcov in; rm -r in/metadata", KROOT "in",
     TWINS "\n"
           "warning in: *revisions are unchecked"},
    {"reports of two runs do not pass for one",
     "kcov in; sed -i 's/hits=\"0\"/hits=\"1\"/' in/cobertura.xml", KROOT "in",
     "gap in: cobertura.xml: it disagrees with coverage.json about never.sh"},
    {"nor do files in another order", "kcov in; sed -i s/never/other/g in/cobertura.xml",
     KROOT "in", "gap in: *disagrees*"},
    {"a line that the XML lost is missed", "kcov in; sed -i '/hits=\"0\"/d' in/cobertura.xml",
     KROOT "in", "gap in: *disagrees with coverage.json about never.sh"},
    {"a file that the XML lost is missed", "kcov in; sed -i 15,19d in/cobertura.xml", KROOT "in",
     "gap in: cobertura.xml: it has fewer files than coverage.json"},
    {"the XML alone is still kcov's", "kcov in; cp in/cobertura.xml 1.xml", KROOT "1.xml",
     TWINS "\n"
           "warning 1.xml: *paths are unchecked"},
    {"what --cobertura-only leaves is read",
     "kcov in; cd in; mv cobertura.xml cov.xml; rm -r metadata *.json; put coverage.db", KROOT "in",
     TWINS "\nwarning in/cov.xml: *"},
    {"the XML alone, of one file", "cp \"$S\"/small/shards/1/kcov/*/*/*/cobertura.xml in",
     KROOT "in",
     "kcov lib/parse.sh 5=5 *\n"
     "warning in: *"},
    {"the XML alone, with a damaged path",
     "cp \"$S\"/other/kcov-sibling-prefix/kcov/*/cobertura.xml in", KROOT "in",
     "gap in: kcov damaged the path '/c.sh'*"},
};

int main(void)
{
    return run_table(lcov_cases, test_merge_case) + run_table(simplecov_cases, test_merge_case) +
           run_table(cobertura_cases, test_merge_case) + run_table(kcov_cases, test_merge_case);
}
