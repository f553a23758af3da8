//! Guesses the English words behind a task in Spanish, since identifiers are mostly English.
//!
//! A wrong guess is no word of the project and so matches nothing.

use crate::index::role::listed;

pub const STOP_WORDS: &str = "el la los las un una unos unas de del al y o que qué en con sin por \
    para se su sus lo le les es son está están esta este esto estos estas ese esa hay ser como \
    cómo cuando cuándo donde dónde pero porque más muy ya sí si mi me nos tu debe debería hace \
    hacer tiene tienen puede sobre entre desde hasta también cada todo todos arregla arreglar \
    corrige corregir funciona fallo favor bien mal vez";

/// Word starts that do not look like their English counterparts. The longest that fits is taken.
const GLOSSARY: &str = "abr:open acces:access actual:current actualiz:update adjunt:attachment \
    agreg:add ajust:settings almacen:storage,store alto:height anad:add anch:width anidad:nested \
    anonim:anonymous anterior:previous apellid:surname arbol:tree archiv:file arranc:start \
    arranqu:start arregl:array asunto:subject autentic:authenticate,auth avis:warning ayud:help \
    bas:database,base bloqu:block,lock borr:delete boton:button bucl:loop busc:search,find \
    busqued:search cabecer:header caden:string caduc:expire calcul:calculate,compute cambi:change \
    camp:field cantidad:amount,quantity caracter:character,char carg:load carpet:folder,directory \
    carrit:cart celd:cell cerr:close cierr:close cifr:encrypt clas:class clav:key \
    client:client,customer cobr:charge codig:code cola:queue comand:command comentari:comment \
    comill:quote compr:purchase comprim:compress comprob:check comprueb:check conect:connect \
    conexion:connection conjunt:set consult:query contad:counter contar:count contenid:content \
    contrasen:password copi:copy corre:email,mail cuent:account,count cuerp:body dato:data \
    defect:default descarg:download descuent:discount deshac:undo devolv:return devuelv:return \
    dia:day dibuj:draw diccionari:dict direccion:address ejecut:run,execute elimin:delete,remove \
    encabezad:header encontr:find encuentr:find enlac:link enter:integer,int entorn:environment \
    entrad:input,entry envi:send,shipping escrib:write espaci:space esper:wait,timeout \
    esquem:schema estad:state,status estil:style etiquet:tag,label excepcion:exception \
    factur:invoice fall:fail,error falt:missing fech:date ficher:file fila:row firm:sign,signature \
    flotant:float formulari:form fuent:font,source guard:save herramient:tool hij:child \
    hilo:thread hora:time,hour horari:timezone idiom:language,locale imagen:image import:import,amount \
    imprim:print impuest:tax indic:index inform:report inici:start,login,init intent:attempt \
    lect:read leer:read lee:read lent:slow limpi:clean,clear llamad:call llav:key longitud:length \
    lote:batch,bulk manej:handle mayuscul:uppercase,upper mensaj:message mes:month metod:method \
    miles:thousand minuscul:lowercase,lower moned:currency mostr:show,display muestr:show,display \
    nivel:level nombr:name nuev:new nulo:null numer:number objet:object obten:get ocult:hide,hidden \
    orden:order,sort padr:parent pag:pay,payment pagin:page,paginate palabr:word pantall:screen \
    paquet:package pedid:order perfil:profile permis:permission peticion:request plantill:template \
    preci:price pregunt:question primer:first prueb:test puert:port raiz:root rama:branch red:network \
    redonde:round redirig:redirect reemplaz:replace registr:log,register,record regl:rule \
    reintent:retry respuest:response restablec:reset resum:summary rut:path,route sald:balance \
    salid:output,exit segund:second segur:security,safe seman:week senal:signal servidor:server \
    sesion:session siguient:next solicitud:request sub:upload tabl:table taman:size tare:task,job \
    tecl:key tiemp:time tip:type titul:title traduc:translate ubicacion:location ultim:last \
    unic:unique usuari:user vaci:empty valor:value vent:sale ventan:window vist:view zon:zone";

/// Spanish endings, each with the English ones that it often stands for.
const ENDINGS: [(&str, &[&str]); 16] = [
    ("ciones", &["tion"]),
    ("cion", &["tion"]),
    ("dades", &["ty"]),
    ("dad", &["ty"]),
    ("ador", &["ator", "er"]),
    ("encia", &["ence", "ency"]),
    ("ando", &["", "ate"]),
    ("ado", &["", "ate"]),
    ("ada", &["", "ate"]),
    ("ia", &["y"]),
    ("io", &["y", "e"]),
    ("ar", &["e", "ate"]),
    ("ir", &["", "e"]),
    ("ro", &["er"]),
    ("o", &["", "e"]),
    ("a", &["", "e", "ate"]),
];

pub fn is_spanish<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    const SPANISH: &str =
        "el la los las un una de del que en con por para se es al cuando arregla corrige";
    let lead = |word: &str| {
        let word = word.to_lowercase();
        i32::from(listed(SPANISH, &word))
            - i32::from(listed("the of to is in and when with for", &word))
    };
    words.take(60).map(lead).sum::<i32>() > 0
}

/// Each word of a Spanish text, with the English ones that it may mean. Empty for other texts.
pub fn english_for(text: &str) -> Vec<(&str, Vec<String>)> {
    let words = || crate::index::words::words(text);
    if is_spanish(words()) {
        words().map(|word| (word, english(word))).collect()
    } else {
        Vec::new()
    }
}

pub fn english(word: &str) -> Vec<String> {
    let unaccented =
        |c| "áéíóúüñ".chars().zip("aeiouun".chars()).find(|it| it.0 == c).map_or(c, |it| it.1);
    let word: String = word.to_lowercase().chars().map(unaccented).collect();
    let entries = GLOSSARY.split(' ').filter_map(|entry| entry.split_once(':'));
    let fitting = entries.filter(|(start, _)| word.strip_prefix(start).is_some_and(is_ending));
    if let Some((_, meanings)) = fitting.max_by_key(|(start, _)| start.len()) {
        return meanings.split(',').map(str::to_owned).collect();
    }
    let singular = if word.ends_with("ones") || word.ends_with("dades") {
        &word
    } else {
        word.trim_end_matches('s')
    };
    let cognate = ENDINGS
        .iter()
        .find_map(|(ending, english)| Some((singular.strip_suffix(ending)?, english)));
    match cognate {
        Some((stem, endings)) if stem.len() >= 3 => {
            endings.iter().map(|it| format!("{stem}{it}")).collect()
        }
        _ => vec![word],
    }
}

fn is_ending(rest: &str) -> bool {
    const ENDINGS: &str = "a e o s as es os an en ar er ir ad ado ada ados adas ido ida idos idas \
        ando iendo acion cion ador ura idad ia";
    rest.is_empty() || listed(ENDINGS, rest)
}
