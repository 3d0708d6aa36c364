/* How the paths in an input become paths from the checkout's root. */
#include "tests/support/intake.h"

static const MergeCase root_cases[] = {
    {"the longest root is stripped, on a boundary", "lcov in /p/a /p/sub/b /p2/c /q/d",
     "--root /p/ --root /p/sub in",
     "lcov a 1=1\n"
     "lcov b 1=1\n"
     "warning left out 2 files outside the checkout, such as /p2/c"},
    {"paths and roots are tidied", "lcov in /p//a /p/./x/../a /../p/a ./a x/../a /p/../a ../a",
     "--root //q/../p/. in",
     "lcov a 1=5\n"
     "warning left out 2 files outside the checkout, such as ../a"},
    {"Windows paths",
     "lcov in 'c:\\Work\\src\\a.c' C:/work/src/a.c '\\\\?\\C:\\work\\src\\a.c' 'src\\a.c' "
     "'D:\\work\\b'",
     "--root c:\\work in",
     "lcov src/a.c 1=4\n"
     "warning left out 1 file outside the checkout, such as D:/work/b"},
    {"a backslash is plain in a Unix path", "lcov in '/p/a\\b'", "--root /p in", "lcov a\\b 1=1"},
    {"the top may be the root", "lcov in /a", "--root / in", "lcov a 1=1"},
    {"a root may be relative, and a symlink",
     "mkdir real; ln -s real link; lcov in \"$PWD/real/a\" \"$PWD/link/a\"", "--root link in",
     "lcov a 1=2"},
    {"an input below no root is a gap", "lcov 1 /p/a; lcov 2 /q/x/a /q/x/y/b /usr/include/c.h",
     "--root /p 1 2",
     "lcov a 1=1\n"
     "gap 2: none of its files is below a root; add --root /q/x, or *"},
    {"the checkout tells which root to add", "put tree/x/a; lcov in /q/x/a", "--root /p in",
     "gap in: none of its files is below a root; add --root /q"},
    {"so is one command of a result set",
     "echo '{\"1\":{\"coverage\":{\"/p/a\":[1]}},\"2\":{\"coverage\":{\"/q/a\":[1]}}}' >in",
     "--root /p in",
     "simplecov a 1=1\n"
     "gap in: *add --root /q*\n"
     "warning left out 1 file*"},
    {"globs apply to the mapped path", "lcov in /p/lib/a /p/lib/gen/b /p/t/c",
     "--root /p --include lib --exclude */gen in", "lcov lib/a 1=1"},
    {"globs that leave nothing make no gap", "lcov in /p/a", "--root /p --include lib in", ""},
};

static const MergeCase inference_cases[] = {
    {"each input has its own root",
     "put tree/lib/a; lcov 1 /h/p/lib/a /h/p/generated; lcov 2 C:/w/lib/a; lcov 3 lib/a", "1 2 3",
     "lcov generated 1=1\n"
     "lcov lib/a 1=3"},
    {"so has each command of a result set",
     "put tree/lib/a\n"
     "echo '{\"1\":{\"coverage\":{\"/p/lib/a\":[1]}},\"2\":{\"coverage\":{\"/q/lib/a\":[1]}}}' >"
     "in",
     "in", "simplecov lib/a 1=2"},
    {"all of an input's paths decide together",
     "put tree/x.h tree/lib/x.h tree/lib/a; lcov in /p/lib/x.h /p/lib/a /opt/x.h", "in",
     "lcov lib/a 1=1\n"
     "lcov lib/x.h 1=1\n"
     "warning left out 1 file *, such as /opt/x.h"},
    {"the system's headers are not the project's",
     "put tree/a tree/sys/x.h; lcov in /p/a /usr/include/sys/x.h", "in",
     "lcov a 1=1\n"
     "warning left out 1 file *"},
    {"nor is a stray name beside relative paths", "put tree/a tree/x.h; lcov in a /opt/x.h", "in",
     "lcov a 1=1\n"
     "warning left out 1 file *"},
    {"two readings are an error", "put tree/a tree/lib/a; lcov in /p/lib/a", "in",
     "error: in: its paths match * with --root /p or --root /p/lib"},
    {"unless the paths lead to this checkout", "put tree/a tree/lib/a; lcov in \"$PWD/tree/lib/a\"",
     "in", "lcov lib/a 1=1"},
    {"two checkouts in one run are an error",
     "put tree/lib/a tree/b; lcov in /p/lib/a /p/b /q/lib/a", "in",
     "error: in: * with --root /p or --root /q"},
    {"a library with some of our names is no second checkout",
     "put tree/lib/a tree/b; lcov in /p/lib/a /p/b /p/c /q/lib/a /q/x /q/y", "in",
     "lcov b 1=1\n"
     "lcov c 1=1\n"
     "lcov lib/a 1=1\n"
     "warning left out 3 files *"},
    {"nor is a folder inside the first",
     "put tree/lib/a tree/b tree/v/lib/a; lcov in /p/lib/a /p/b /p/v/lib/a", "in",
     "lcov b 1=1\n"
     "lcov lib/a 1=1\n"
     "lcov v/lib/a 1=1"},
    {"farm's own output loses no file",
     "put tree/a; lcov 1 a /opt/x; { echo TN:farm_lcov; cat 1; } >in", "in",
     "lcov /opt/x 1=1\n"
     "lcov a 1=1\n"
     "warning paths that match no file*"},
    {"relative paths start where they name files, above their input",
     "put tree/x/src/a tree/y/src/a tree/b; lcov tree/x/cov/in src/a ../b; lcov tree/y/in src/a",
     "tree",
     "lcov b 1=1\n"
     "lcov x/src/a 1=1\n"
     "lcov y/src/a 1=1\n"
     "warning tree/x/cov/in: its relative paths were taken to start in x, *\n"
     "warning tree/y/in: * in y, *"},
    {"unless the root fits as well", "put tree/a tree/x/a; lcov tree/x/in a", "tree", "lcov a 1=1"},
    {"or that folder is a root", "put tree/1/a tree/2/a; lcov tree/1/in a; lcov tree/2/in a",
     "--root tree/1 --root tree/2 tree", "lcov a 1=2"},
    {"a match by chance is an error", "put tree/run; lcov in /p/t/run /p/a /p/b", "in",
     "error: in: only 1 of its 3 paths match *--root /p/t if that is right"},
};

static const MergeCase no_tree_cases[] = {
    {"paths stay absolute", "lcov 1 /p/a /p/b; lcov 2 /p/a", "1 2",
     "lcov /p/a 1=2\n"
     "lcov /p/b 1=1\n"
     "warning paths that match no file here stay absolute*"},
    {"a file that would be split is an error", "lcov 1 /h/p/lib/a /h/p/b; lcov 2 /w/1/p/lib/a",
     "1 2", "error: /h/p/lib/a and /w/1/p/lib/a look like * with --root /h/p --root /w/1/p"},
    {"even if both have a file from elsewhere", "lcov 1 /p/a /opt/x; lcov 2 /q/a /opt/x", "1 2",
     "error: * with --root /p --root /q"},
    {"both readings are offered where both fit", "lcov 1 /p/x/a /p/b; lcov 2 /p/y/a /p/b", "1 2",
     "error: * with --root /p/x --root /p/y; if they are two files, with --root /p"},
    {"another tool's merge may hold several checkouts",
     "lcov in /h/p/lib/a /h/p/lib/b /w/1/p/lib/a /w/2/p/lib/b", "in",
     "error: * with --root /h --root /w/1 --root /w/2"},
    {"one checkout may have like folders", "lcov in /p/x/src/a /p/y/src/a", "in",
     "lcov /p/x/src/a 1=1\n"
     "lcov /p/y/src/a 1=1\n"
     "warning paths that match no file here stay absolute*"},
    {"one checkout may be inside the other", "lcov 1 /w/p/a; lcov 2 /w/2/p/a /w/2/p/b", "1 2",
     "error: * with --root /w/2/p --root /w/p"},
    {"one path may be relative", "lcov 1 lib/a; lcov 2 /p/lib/a", "1 2",
     "error: /p/lib/a and lib/a look like * with --root /p"},
    {"equal names in one checkout are no split", "lcov 1 /p/x/a /p/y/b; lcov 2 /p/y/a", "1 2",
     "lcov /p/x/a 1=1\n"
     "lcov /p/y/a 1=1\n"
     "lcov /p/y/b 1=1\n"
     "warning paths that match no file here stay absolute*"},
    {"tools are apart anyway",
     "lcov 1 /p/a\n"
     "echo '{\"t\":{\"coverage\":{\"/q/a\":[1]}}}' >2",
     "1 2",
     "simplecov /q/a 1=1\n"
     "lcov /p/a 1=1\n"
     "warning paths that match no file here stay absolute*"},
};

int main(void)
{
    return run_table(root_cases, test_merge_case) + run_table(inference_cases, test_merge_case) +
           run_table(no_tree_cases, test_merge_case);
}
