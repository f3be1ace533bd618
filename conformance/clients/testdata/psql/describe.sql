\d makers
\d lines
\d+ dear
\sv dear
\df public.*
\sf doubled
\dT public.*
\dD
