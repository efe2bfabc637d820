"""The everyday suffixes of two labels under which anyone may register a domain.

ClickHouse knows the whole Public Suffix List, which has thousands more.
"""

# A first label, and the countries that have it.
_BY_COUNTRY = {
    "ac": "ae at be cn cy id il in ir jp ke kr lk ma nz pa rs ru se th tz ug uk vn za zw",
    "co": "ae at ca cl hu id il in ir it jp ke kr ma nz pl ro rs th tz ua ug uk us uz ve za zw",
    "com": "ar au bo br by cn co cy de do ec ee eg es fr gh gr gt hk in kw kz lb lk lv mx my ng "
    "pa pe ph pk pl pt py qa ro ru sa se sg tn tr tw ua ug uy uz ve vn",
    "edu": "ar au bo br cn co do ec ee eg es gh gr gt hk in it kw kz lb lk lv mx my ng pa pe ph "
    "pk pl pt py qa rs ru sa sg tr tw ua uy ve vn za",
    "go": "id it jp ke kr th tz ug",
    "gob": "ar bo cl do ec es gt mx pa pe pk ve",
    "gov": "ae ar au br by cl cn co cy do ec ee eg gh gr hk il in ir it kw kz lb lk lv ma my ng "
    "ph pk pl pt py qa rs ru sa sg tn tr tw ua uk ve vn za zw",
    "ne": "jp ke kr tz ug us",
    "net": "ae ar au bo br cn co cy do ec eg gr gt hk id il in ir kw kz lb lk lv ma mx my ng nz "
    "pa pe ph pk pl pt py qa ru sa sg th tn tr tw ua uk uy uz ve vn za",
    "or": "at id it jp ke kr th tz ug us",
    "org": "ae ar au bo br cn co cy do ec ee eg es gh gr gt hk hu il in ir kw kz lb lk lv ma mx "
    "my ng nz pa pe ph pk pl pt py qa ro rs ru sa se sg tn tr tw ua ug uk uy uz ve vn za "
    "zw",
}
_OTHERS = (
    "me.uk ltd.uk plc.uk nhs.uk gouv.fr gc.ca on.ca qc.ca bc.ca govt.nz nic.in kiev.ua "
    "msk.ru spb.ru github.io gitlab.io blogspot.com appspot.com herokuapp.com "
    "firebaseapp.com azurewebsites.net cloudfront.net netlify.app vercel.app web.app "
    "pages.dev workers.dev readthedocs.io myshopify.com githubusercontent.com "
    "googleapis.com uk.com us.com eu.org co.com"
)
_NATIONAL = [f"{label}.{each}" for label, ends in _BY_COUNTRY.items() for each in ends.split()]

# With a space before and after each.
PUBLIC_SUFFIXES = " ".join(["", *_NATIONAL, _OTHERS, ""])
