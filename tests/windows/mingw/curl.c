/* A stand-in for curl.exe's command line, in front of the real libcurl. */
#include <curl/curl.h>

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>

/* libcurl's own fwrite() belongs to another C runtime. */
static size_t print(char *data, size_t size, size_t count, void *stream)
{
    return fwrite(data, size, count, stream);
}

int main(int argc, char **argv)
{
    CURL *curl = curl_easy_init();
    const char *trailer = "";
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "-r"))
            curl_easy_setopt(curl, CURLOPT_RANGE, argv[++i]);
        else if (!strcmp(argv[i], "-w"))
            trailer = argv[++i];
        else if (!strncmp(argv[i], "file:", strlen("file:")))
            curl_easy_setopt(curl, CURLOPT_URL, argv[i]);
        else if (strcmp(argv[i], "-q") != 0 && strcmp(argv[i], "-sS") != 0)
            return CURLE_FAILED_INIT;
    }
    _setmode(1, _O_BINARY);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, print);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stdout);
    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK)
        fprintf(stderr, "curl: (%d) %s\n", code, curl_easy_strerror(code));
    fputs(trailer, stdout);
    return code;
}
