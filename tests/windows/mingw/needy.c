/* Imports from a DLL that does not exist, so it ends with 0xC0000135 before it starts. */
__declspec(dllimport) int absent(void);

int main(void)
{
    return absent();
}
