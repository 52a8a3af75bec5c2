# These pages share the bundled wiki's words, can link to its pages, and are searched with them.
extends: bundled

# Words of your own go here, each with its aliases. Afterwards, `kbtool schema write` tells your editor of them.
# operators:
#   moe-routing: [expert-dispatch]
