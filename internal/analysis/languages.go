package analysis

import (
	"strings"
	"unicode"
)

// foreign holds the cues of the languages that reports most often come in, after English: German, French, Spanish,
// Portuguese, Italian, Russian, Japanese, Chinese and Korean.
var foreign = struct{ advice, steps, source, made, label, should pattern }{
	advice: pattern{source: `(?i)^` + headingMarks + `([\pL']+ ){0,2}(behebung|empfehlung|lösung|gegenmaßnahme|abhilfe|correctif|recommand|` +
		`remédiation|mitiga[cçz]i?[óão]|solu[cçz]i?[óão]|recomenda[cç]|raccomandazion|correcci|correç|remediaci|рекомендаци|исправлени|устранени|` +
		`\p{Han}{0,4}(修正|対策|推奨|修复|修復|建议|建議|缓解)|대응|해결|권장)[\pL' ]{0,24}[*_】 ]*([:：]|$)`},
	steps: pattern{source: `(?i)reprodu|riprodu|schritte|umgebung|étapes|environnement|pasos|passos|entorno|воспроизвед|шаги|再現|手順|環境|复现|重现|步骤|环境|재현`},
	source: pattern{source: `(?i)(betroffene|verwundbare|anfällige)r? (quell)?code|c[óo]d(igo|e|ice) (vuln[eé]r|afec?tado|concerné)|уязвимый код|` +
		`(該当|脆弱な|問題の)コード|漏洞代码|问题代码|취약한 코드`},
	made: pattern{source: `(?i)speichern sie|starten sie|anhang|enregistre[rz]|\blance[rz]\b|pièce jointe|\bguarde\b|\bejecute\b|adjunto|anexo|allegato|` +
		`сохраните|запустите|вложени|として保存|添付|保存为|附件|첨부`},
	label: pattern{source: `(?i)\b(funktion|fonction|función|função|funzione|m[eé]thode|m[eé]todo|klasse|classe|clase)\b|функци\pL|метод\pL?|класс\pL?|` +
		`関数|メソッド|クラス|函数|函數|함수|메서드`},
	should: pattern{source: `(?i)\b(sollten?|empfehlen?|devrait|recommand(e|ons)|debería|recomiend[oa]|deveria|recomendo|dovrebbe)\b|следует|рекоменду\pL+|建议|建議`},
}

// mayBeForeign spares an English report the cues of other languages, which are slow.
func mayBeForeign(text string) bool {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) }) {
		return true
	}
	for word := range words(text) {
		if len(word) < 5 && among(word, "der die das und ist ein eine wird le la les une est pas el los que una del il di non per um uma") {
			return true
		}
	}
	return false
}

// anglicise turns the words that label a name, or ask for one, into their English cues.
func anglicise(prose string) string {
	return foreign.should.get().ReplaceAllString(foreign.label.get().ReplaceAllString(prose, " function "), " should ")
}
